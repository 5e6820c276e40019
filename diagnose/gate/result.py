"""What a gate made of a job."""

from dataclasses import dataclass, field
from typing import Literal

from diagnose.recording.place import Place

Outcome = Literal["passed", "failed", "undecided"]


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


@dataclass(frozen=True)
class Gate:
    result: Outcome
    reasons: list[str]
    checks: list[Check] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
