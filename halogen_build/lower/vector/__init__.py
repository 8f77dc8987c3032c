"""From scalar loops to vector code: interiors, lanes, and the forms of memory access."""
