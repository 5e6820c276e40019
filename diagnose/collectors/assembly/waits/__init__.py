"""Places and restates waits, as far as a thread's own clocks cannot."""
