"""Files in the spool through which a probe and `diagnose` speak of clusters."""

NOTICES = "clusters"
"""It exists only if somebody reads it."""


def attached_mark(scheduler: str) -> str:
    """It exists while `diagnose` watches that cluster over the network."""
    return f"attached-{scheduler.encode().hex()[:120]}"
