"""Any stretch of a run as a run of its own."""
