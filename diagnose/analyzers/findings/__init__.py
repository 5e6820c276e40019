"""One module per finding, in a folder per family. `catalogue` finds them by their file names."""
