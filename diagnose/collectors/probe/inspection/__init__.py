"""Looks at the job's frames and objects without disturbing them."""
