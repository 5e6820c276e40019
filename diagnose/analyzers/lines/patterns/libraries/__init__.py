"""A slow way through a library that also has a fast one."""
