"""Facts about a pipeline as the user wrote it: order, dependences and legality."""
