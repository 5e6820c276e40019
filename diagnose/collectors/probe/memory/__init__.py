"""Memory and the garbage collector, seen from inside a process."""
