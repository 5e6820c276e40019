"""What a gate is asked to check."""

from msgspec import Struct

from diagnose.recording.model import State

ANY = "any"
DEFAULT_SLOWDOWN = 0.15
RUNS_NEEDED = 5


class Acceptance(Struct, frozen=True):
    """A known finding that fails no gate."""

    finding: str
    reason: str
    file: str | None = None
    """The end of its path."""
    function: str | None = None


class Rules(Struct, frozen=True):
    fail_on: tuple[str, ...] = ()
    min_efficiency: float | None = None
    max_wall: float | None = None
    max_memory: float | None = None
    max_serialized: float | None = None
    max_share: dict[State, float] = {}
    max_slowdown: float = DEFAULT_SLOWDOWN
    """The least growth in time over a baseline that counts."""
    accept: tuple[Acceptance, ...] = ()

    @property
    def needs_no_baseline(self) -> bool:
        """Whether some rule judges a job on its own."""
        limits = (self.min_efficiency, self.max_wall, self.max_memory, self.max_serialized)
        return bool(self.fail_on or self.max_share) or any(limit is not None for limit in limits)
