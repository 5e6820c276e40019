"""What the operating system says of processes and of the machine, through psutil and /proc."""
