"""Objects, archives, headers, the cache and the JIT."""
