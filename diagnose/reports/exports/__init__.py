"""Files for scripts and for other tools."""
