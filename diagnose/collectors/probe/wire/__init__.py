"""The records that the probe writes, and where they go."""
