"""Reads the numbers of the job's running loops."""
