"""The time of the user's own lines: which are hot, and which of those have a known, much faster form."""
