"""Why a graph does the same work more than once."""
