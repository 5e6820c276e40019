"""The reports of `diagnose fix`."""
