"""Chooses the instructions for vectors of narrow integers."""
