"""What a writer gives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.place import Place

INDENT = "    "


class Advice(NamedTuple):
    prose: str
    code: Sequence[str] = ()
    remedy: Remedy | None = None
    """Where the code shows that the finding's own does not fit, or adds to it."""
    place: Place | None = None
    """The line to edit, where the finding has named only the one that waits."""

    @property
    def text(self) -> str:
        return "\n".join([self.prose, *self.code])


Writer = Callable[[View, Remedy], Advice | None]
"""Gives None where the code was not recorded, or is of a form that it does not know."""
