"""Finds objects that will not arrive whole in another process."""
