"""Slow ways to use what several workers reach: queues, servers, databases and shared memory."""
