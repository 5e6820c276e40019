"""The Python API: `watch`, `load`, the cell magic and the pytest plugin."""
