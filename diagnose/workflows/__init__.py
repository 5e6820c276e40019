"""The steps of each command, from its options to its exit status. The CLI and the Python API both call these."""
