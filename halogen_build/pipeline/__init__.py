"""A user's definitions and schedules, as plain data."""
