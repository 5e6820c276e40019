"""A run as arrays over time, and any window of it."""
