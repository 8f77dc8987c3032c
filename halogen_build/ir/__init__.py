"""Types, values, statements, their printer and their verifier."""
