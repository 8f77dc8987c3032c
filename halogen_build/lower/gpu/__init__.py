"""Turns the loops that a schedule maps to a GPU into kernels, launches and copies."""
