"""Reports for CI systems and pull requests."""
