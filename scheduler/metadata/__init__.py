"""Meta-data as arrays, and arithmetic on it. Nothing here does I/O."""
