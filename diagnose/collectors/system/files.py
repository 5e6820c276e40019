"""Reads a file that another process appends to."""

from pathlib import Path


def new_lines(path: Path, offset: int) -> tuple[list[bytes], int]:
    """The whole lines from `offset` on, and where to go on next time."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            whole, newline, _ = file.read().rpartition(b"\n")
    except OSError:
        return [], offset
    return whole.split(b"\n") if whole else [], offset + len(whole) + len(newline)
