"""Math functions and 16-bit floats, as branch-free arithmetic that every target can vectorise."""
