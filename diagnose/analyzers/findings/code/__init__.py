"""Findings about the code inside the tasks."""
