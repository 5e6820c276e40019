"""What a gate made of a job."""

from dataclasses import dataclass, field
from typing import Literal

from diagnose.analyzers import words
from diagnose.recording.place import Place

Outcome = Literal["passed", "failed", "undecided"]
_SHORTEST_S = 0.001  # Less is rounding, not a measured time.


@dataclass(frozen=True)
class Check:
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


@dataclass(frozen=True)
class Change:
    """One figure of the baseline beside the candidate's."""

    name: str
    unit: Literal["seconds", "bytes", "count"]
    before: float
    after: float

    def spell(self, value: float) -> str:
        if self.unit == "seconds":
            return words.seconds(value if value >= _SHORTEST_S else 0.0)
        return words.size(value) if self.unit == "bytes" else f"{value:,.0f}"


@dataclass(frozen=True)
class Gate:
    result: Outcome
    reasons: list[str]
    checks: list[Check] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
