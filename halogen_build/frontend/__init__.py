"""What users write against: Expr, Func, RDom, Buffer and Generator."""
