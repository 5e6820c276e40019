"""What a gate made of a job."""

from typing import Literal

from msgspec import Struct

from diagnose.analyzers import words
from diagnose.recording.place import Place

Outcome = Literal["passed", "failed", "undecided"]
_SHORTEST_S = 0.001  # Less is rounding, not a measured time.


class Check(Struct, frozen=True):
    """What one rule of a gate made of the job."""

    name: str
    """The same from run to run, so that CI can follow it."""
    result: Outcome
    text: str
    place: Place | None = None
    advice: str = ""
    notable: bool = False
    """Worth telling though it passed."""

    @property
    def lines(self) -> list[str]:
        return [self.text, *(f"Fix: {self.advice}".splitlines() if self.advice else ())]


class Change(Struct, frozen=True):
    """One figure of the baseline beside the candidate's."""

    name: str
    unit: Literal["seconds", "bytes", "count"]
    before: float
    after: float

    def spell(self, value: float) -> str:
        if self.unit == "seconds":
            return words.seconds(value if value >= _SHORTEST_S else 0.0)
        return words.size(value) if self.unit == "bytes" else f"{value:,.0f}"


class Gate(Struct, frozen=True):
    result: Outcome
    reasons: list[str]
    checks: list[Check] = []
    changes: list[Change] = []
