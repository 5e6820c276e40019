"""The steps of `diagnose fix`."""
