"""What the loop watcher and the serialization checks saw."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct

from diagnose.recording.place import Place
from diagnose.recording.series import OverTime

Count = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=1e12)]
Number = float | Literal["nan", "inf", "-inf"] | None
"""JSON has no NaN or infinity, so they are spelled out. None is a value that could not be read."""


def stored(value: float | None) -> Number:
    if value is None or math.isfinite(value):
        return value
    return "nan" if math.isnan(value) else "inf" if value > 0 else "-inf"


class ExitTest(Struct, frozen=True, omit_defaults=True):
    """A test that ends a loop early once `residual` is below `tolerance`. Both are source text."""

    residual: str
    tolerance: str = ""
    """Empty for a test of sameness, such as `np.allclose(new, old)`."""
    fed_back: bool = False
    """It depends on a value that each iteration computes from the one before."""
    compares_steps: bool = False
    """It compares a value with that of the iteration before."""
    indexed: bool = False
    """The counter decides its value, as in a scan of data or a schedule."""
    relative: bool = False
    """The loop computes the tolerance, as a share of something."""
    joined: bool = False
    """It ends the loop only together with another condition."""
    subject: str = ""
    """The variable whose size or change it measures."""
    exact: bool = False
    """It is written with `==`, and `residual` is the gap between the two sides. Most such tests count something."""


class Variable(Struct, frozen=True, omit_defaults=True):
    name: str
    line: int
    """Where the loop sets it, or else the loop's own line."""
    kind: Literal["number", "array", "history"]
    """A history is a list of numbers that grows."""
    role: Literal["stepped", "state", "derived", "other"] = "other"
    """State is computed from its own last value; stepped state, as `w -= rate * f(w)`; derived, from state."""
    dtype: str = ""
    shape: str = ""
    whole: bool = True
    """False where only some of its elements were read."""


class Trace(Struct, omit_defaults=True):
    """One variable at each reading of a call."""

    levels: list[Number]
    """A number itself, the mean magnitude of an array, the last entry of a history."""
    last_change: Count = 0
    """The last reading at which it differed from the reading before; 0 if it never did."""
    as_at_start: bool = False
    """At the first reading it still equalled its initial value."""
    subnormal: list[Annotated[float, Meta(ge=0, le=1)]] = []
    """The share of its elements that were subnormal; empty if none ever was."""


class Call(Struct, omit_defaults=True):
    """Consecutive readings of a loop whose counter did not go back. Each list has an entry a reading."""

    process: Count
    seconds: Seconds
    times: list[Seconds]
    cpu_s: list[Seconds] = []
    """The CPU clock of the process."""
    iterations: list[Count] = []
    """Iterations that were complete; empty for a loop with no counter."""
    limit: Count | None = None
    stride: Count = 0
    """The most iterations that went by between two of the last readings."""
    rounds: Count = 0
    """How often a reading found the loop on an earlier line: it made at least that many iterations."""
    residuals: list[list[Number]] = []
    """For each of the loop's tests."""
    tolerances: list[Number] = []
    """For each of the loop's tests, as last read."""
    traces: dict[str, Trace] = {}
    ended_by: Seconds | None = None
    """When it was first seen to be over."""


class Loop(Struct, omit_defaults=True):
    """A Python loop that held time, as called from one line."""

    place: Place
    end_line: int
    seconds: Seconds
    """Summed over threads."""
    lanes: Count = 1
    """Threads that ran it."""
    caller: Place | None = None
    """The nearest line of the user's, outside the loop's function."""
    task: str | None = None
    depth: Count = 0
    """Loops that were running around it."""
    limit_name: str = ""
    """The variable that sets its limit; empty for a literal."""
    leaves_early: bool = False
    """It has some way out before its limit, be it one of `tests` or not."""
    tests: list[ExitTest] = []
    variables: list[Variable] = []
    calls: list[Call] = []
    """All that were read, or an even selection."""
    calls_read: Count = 0


class Solver(Struct, omit_defaults=True):
    """All calls of a library's solver from one line, by the signals that it gives."""

    name: str
    """The public function with its package, as "scipy.optimize.fmin"; for scikit-learn, the estimator's class."""
    limit_name: str
    """The option that ended the last capped call, as that function names it."""
    calls: Count = 0
    seconds: Seconds = 0.0
    capped: Count = 0
    capped_s: Seconds = 0.0
    capped_iterations: Count = 0
    warned: Count = 0
    """Calls that raised a ConvergenceWarning."""
    limit: Count | None = None
    tolerance: Number = None
    message: str = ""
    caller: Place | None = None
    by_library: bool = False
    """A library, not the user's line itself, chose the solver's arguments."""
    task: str | None = None
    lanes: Count = 1
    over_time: OverTime = {}

    @property
    def library(self) -> str:
        package, dot, _ = self.name.partition(".")
        return package if dot else "sklearn"


class Loss(Struct, omit_defaults=True):
    """Objects of one class that were serialized in a way that does not keep all of them."""

    sent_type: str
    arrives_as: str
    serializer: Literal["dask", "pickle"]
    attributes: list[str] = []
    base: str = ""
    """The class whose way of serializing was used."""
    pickle_drops: bool = False
    """Pickle, too, would drop its attributes."""
    shape: str = ""
    time: float = 0.0
    place: Place | None = None
    task: str | None = None


class LoopFacts(Struct, omit_defaults=True):
    loops: list[Loop] = []
    solvers: list[Solver] = []
    losses: list[Loss] = []
    subnormal_penalty: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    """How many times slower the job's CPU multiplied subnormal floats; measured once some were seen."""
    unread_s: dict[Literal["source", "variables"], Seconds] = {}
    """Time in the user's loops whose source, or whose variables, could not be read."""
