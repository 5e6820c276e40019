"""What hooks count on the job's own threads: time, tasks and messages."""
