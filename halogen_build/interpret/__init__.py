"""The reference evaluator: runs definitions on NumPy and ignores the schedule."""
