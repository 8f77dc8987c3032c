"""The halogen command."""
