"""Calls a pipeline on this machine: makes its arguments, and times it."""
