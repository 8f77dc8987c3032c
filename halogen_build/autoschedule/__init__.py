"""Chooses a schedule from a pipeline's estimates, and writes it as Python."""
