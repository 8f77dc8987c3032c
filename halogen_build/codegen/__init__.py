"""LLVM text for lowered pipelines."""
