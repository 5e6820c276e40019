"""What surrounds a gate's decision: its settings, its baseline file, and its output on GitHub."""
