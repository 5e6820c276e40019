"""The forks of `multiprocessing`, and the libraries that are built on them."""
