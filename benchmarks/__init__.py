"""Runs the same generators on Halogen and on Halide. Start with `python -m benchmarks --help`."""
