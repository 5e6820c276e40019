"""Where the records of the probe go."""
