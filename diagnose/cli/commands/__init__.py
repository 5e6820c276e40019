"""One module per command: its options and its help. What the command does is in `diagnose.workflows`."""
