"""The editors, by family. `fixes/actions.py` says which of them serve which remedy."""
