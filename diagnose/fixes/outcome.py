"""What `diagnose fix` tried and proved: all that its reports say."""

from pathlib import Path
from statistics import median
from typing import Literal

from msgspec import Struct

from diagnose.analyzers.diagnosis import Diagnosis

Verdict = Literal["kept", "changed-result", "failed", "too-slow", "no-gain", "unfinished"]
Stop = Literal["job-failed", "left-the-copy", "no-output", "not-comparable", "check-failed", "budget", "interrupted"]


class Edit(Struct, frozen=True):
    summary: str
    """What it does, as an order: "send `model` once per worker"."""
    file: Path
    line: int
    content: bytes
    """The whole file afterwards."""


class Attempt(Struct):
    finding: str
    edit: Edit
    verdict: Verdict = "unfinished"
    reason: str = "there was no time left to prove it"
    """Why it was not kept."""
    before_s: list[float] = []
    after_s: list[float] = []


class Outcome(Struct):
    command: list[str]
    directory: Path
    attempts: list[Attempt] = []
    original: Diagnosis | None = None
    diagnosis: Diagnosis | None = None
    """Of the job with the kept edits; None if the search was stopped before that was made."""
    by_check: bool = False
    stop: Stop | None = None
    stop_reason: str = ""
    """Whole sentences; lines after the first are the job's own."""
    exit_code: int | None = None
    """Of the original job."""
    compared: str = ""
    """What "the same" covered, as a phrase."""
    runs: int = 0
    wall_s: float = 0.0
    patch: bytes = b""
    patch_file: str | None = None
    apply_command: str | None = None
    applied: bool = False

    @property
    def kept(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.verdict == "kept"]

    @property
    def edited(self) -> dict[Path, bytes]:
        """Each edit was made to the text that those before it left."""
        return {attempt.edit.file: attempt.edit.content for attempt in self.kept}

    @property
    def times_s(self) -> tuple[float, float] | None:
        """Of the original, and with all kept edits."""
        if not self.kept:
            return None
        return median(self.kept[0].before_s), median(self.kept[-1].after_s)
