"""Mistakes in the use of a queue of the job's own."""
