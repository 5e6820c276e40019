"""Runs a job in a copy of its project, for `diagnose fix`."""
