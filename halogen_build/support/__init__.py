"""Errors with source locations, and compilation targets."""
