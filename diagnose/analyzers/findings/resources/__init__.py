"""Findings about what tasks wait for: data, cores, locks, memory and I/O."""
