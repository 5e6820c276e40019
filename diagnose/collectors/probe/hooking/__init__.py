"""Puts hooks into other code, and takes them out again."""
