"""The simplifying value graph, and what can be proved about its values."""
