"""Arithmetic on arrays that misses the compiled routine made for it."""
