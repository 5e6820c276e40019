"""Mistakes that keep workers from the cores which the job has."""
