"""Explains a compilation: reads what it did into a report, and shows that as one HTML page."""
