"""What a block tells its helper."""

from pathlib import Path
from typing import NamedTuple

RESULT = "result.diagnose"


class Cell(NamedTuple):
    name: str
    """As in a traceback: "In[3]"."""
    text: str


class RunningCluster(NamedTuple):
    scheduler: str
    """Its id."""
    address: str
    tls: dict[str, object]
    clients: list[str]
    """The ids of this process's clients, whose tasks are the block's own."""


class Request(NamedTuple):
    name: str
    pid: int
    spool: Path
    cluster: RunningCluster | None
    cells: dict[str, Cell]
    """By their made-up file names, newest first."""
