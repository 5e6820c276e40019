"""Restates waits that a thread's own clocks cannot explain, once the rest of the run is known."""
