"""Reads the stacks of running threads from the memory of their process, without pausing it or taking its GIL."""
