"""The file that holds a recording: writing it, finding it and reading it back."""
