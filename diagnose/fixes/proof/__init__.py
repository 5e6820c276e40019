"""When two runs have the same result, and when one version is faster than another."""
