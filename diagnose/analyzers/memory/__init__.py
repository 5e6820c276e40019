"""What a run tells of memory and of the garbage collector, before any finding judges it."""
