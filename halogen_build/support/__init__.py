"""Errors with source locations, the wording of figures, and compilation targets."""
