"""What an editor is given. An editor is a function from a request to the edits that it thinks safe."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from diagnose.analyzers.remedy import Remedy
from diagnose.fixes.outcome import Edit
from diagnose.fixes.syntax.source import Source


class Request(Struct, frozen=True):
    remedy: Remedy
    source: Source
    line: int
    """The remedy's own line, or one that hands out the work."""
    sources: list[Source]
    """All files of the user's that took part in the run, the script first."""
    cores: int = 1
    tasks: int = 0
    items: int = 0
    """Calls of the task's function, for each time that work is handed out."""

    @property
    def value(self) -> int:
        return max(round(self.remedy.value or 1), 1)


Editor = Callable[[Request], Iterator[Edit]]
