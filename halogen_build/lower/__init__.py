"""From definitions and schedules to loops over vectors."""
