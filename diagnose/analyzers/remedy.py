"""A fix as data. An engine's profile spells it as code, and the replay predicts what it saves."""

from typing import Literal

from msgspec import Struct

from diagnose.recording.place import Place

Cost = Literal[
    "bytes",  # pickling and moving data
    "dispatch",  # handing out each task
    "driver-work",  # the job's own code outside the workers
    "rounds",  # waiting for one result before sending the next task
    "pinning",  # tasks that are tied to one worker
    "long-tasks",
    "late-start",  # of long tasks, which stay as long as they are
    "gil",
    "lock",
    "native-threads",
    "spinning",  # a driver that waits on a core
    "spill",
    "repeats",
    "restarts",
    "slow-start",
    "io",
    "gc",
    "slow-line",  # part of the time at some stacks
    "graph",  # steps of a graph that the job can do without
]
PIECES_PER_LANE = 4  # Enough that uneven pieces even out.


class Remedy(Struct, frozen=True):
    action: str
    """What to change, such as `batch`. Profiles list their code under this name."""
    removes: Cost | None
    """What the replay takes out of the run; None if it has no model for the change."""
    place: Place | None = None
    value: float | None = None
    """The new setting: items per task, lanes, threads, bytes."""
    api: str = ""
    """The call at `place`, as the recording names it."""
    setting: str = ""
    """The option or variable to change, where the action leaves that open."""
    subject: str = ""
    """The user's own name for what it concerns: the variable to send once, the function to cache."""
    text: str = ""
    """Code to write: the option's new value, the call to append, or a line's faster form."""
    stacks: tuple[tuple[int, float], ...] = ()
    """The stacks that it speeds up, each with the share of its time that it saves."""
    saves_s: float = 0.0
    """Wall time that the finding has worked out itself, for a cost that the replay does not model."""
