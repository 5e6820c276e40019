"""Who is who: the role of each process, and which threads and processes count as workers."""
