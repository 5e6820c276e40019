"""Watches a Dask cluster through its scheduler. `distributed` is imported only once there is a cluster to reach."""
