"""Jobs whose pace is not set by how busy the workers are: loaders, queues and event loops."""
