"""How a finding declares itself. Its module holds an `ENTRY`, and a function `find` from a view to findings."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.series import Array
from diagnose.recording.model import State

CountKind = Literal["bytes", "tasks", "calls", "pools", "iterations", "deaths"]


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    """The module's name, with hyphens."""
    order: int = 100
    """Its place in the manual and in `explain`."""
    gist: str
    meaning: str
    recognised: str
    fix: str = ""
    """The usual fix for any job. Those for one engine are in its profile."""
    kind: Literal["speed", "memory", "failure", "wrong-result"] = "speed"
    """A gate fails on a failure or a wrong result whatever it costs, even if only one run shows it."""
    per_stage: bool = False
    """`find` is shown each stage as a run of its own. Else it is shown the whole run, once."""
    precedence: int = 100
    """Wrong results rank first, then what stops the job or makes its work pointless; savings order the rest."""
    effects: tuple[str, ...] = ()
    """Findings that it brings about. They are left out unless they cost much more than it does."""
    effects_at_its_line: tuple[str, ...] = ()
    """Findings that are left out where they point at the same line."""
    effects_at_its_call: tuple[str, ...] = ()
    """Findings that are left out where they cost less, and point at a call that hands out the tasks of its stages."""
    hides_larger_effects: bool = False
    needs: tuple[State | Literal["probe", "loops"], ...] = ()
    """What a run must have observed for a gate to trust its absence."""
    since_revision: int = 1
    """The first `Run.revision` that records what it rests on. It is not new against an older baseline."""
    on_any_machine: bool = False
    """It is the code's doing, so runs on different numbers of cores can be compared."""
    count: CountKind | None = None
    """The count of a gate's that grows with it. Accepting the finding accepts that too."""
    stops_job: bool = False
    """Then no number of workers would finish it."""
    tell_story: Callable[[View, Finding, list[Finding]], None] = lambda view, alarm, ranked: None
    """Ties an alarm to those of the ranked findings that share its cause."""
    if_no_gain: Callable[[View, Finding], None] | None = None
    """Changes a finding whose remedy, by the replay, would leave the job as slow as it is."""

    @property
    def example(self) -> str:
        return f"examples/{self.id.replace('-', '_')}.py"

    def loss(
        self, view: View, lost: Array, remedy: Remedy, title: str, evidence: list[str], advice: str, minor: bool = False
    ) -> Finding:
        """A finding that costs `lost` seconds in each bucket. Ranking sets its severity, unless it is `minor`."""
        finding = Finding(self.id, title, evidence, advice, place=remedy.place, remedy=remedy)
        finding.lost_s, finding.spans = float(lost.sum()), view.spans(lost)
        if minor:
            finding.severity = "note"
        return finding
