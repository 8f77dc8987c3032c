"""Compares a compiled pipeline with the reference evaluator, for `halogen check`."""
