"""Mistakes that keep the work from the cores or the threads which the job has."""
