"""Starts a job or a block, carries the probe in, passes signals on, and cleans up."""
