"""The lines that built a graph's work, and what each of them did in a task."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from diagnose.recording.place import Place

Index = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=1e18)]


class Partitions(Struct, omit_defaults=True):
    """What an operation's tasks made in the whole run, each partition counted once."""

    count: Index
    bytes: Index | None = None
    median_bytes: Index | None = None
    max_bytes: Index | None = None
    median_rows: Index | None = None
    max_rows: Index | None = None


class Operation(Struct, omit_defaults=True):
    """All that one call in the user's code added to a graph, however often it ran."""

    place: Place
    call: str
    """The library's function that the line called: `read_csv`, `merge`, `__getitem__`."""
    layers: Index = 1
    kinds: list[str] = []
    """The engine's names for its layers, before optimizing."""
    inputs: list[Index] = []
    """The operations whose results it takes, in the order of its arguments."""
    options: dict[str, str | int | float | bool | None] = {}
    """Those that shape its partitions, as the engine applied them: `blocksize`, `compression`, `split_out`, `how`."""
    shape: list[Index] = []
    """Of an array, as are the next two."""
    chunks: list[Index] = []
    """The largest along each axis."""
    axes: list[str] = []
    """Their names, where the user's library has names for them."""
    bytes: Index | None = None
    """Where that is known before any task runs."""
    output: Partitions | None = None
    rows: Literal["each", "several"] | None = None
    """Whether an operation on a dataframe looks at each row alone."""
    uses: list[str] = []
    """The attributes and globals that are named in the function that it maps over partitions."""


class Part(Struct, array_like=True):
    """What one layer of an operation did in a task. A fused task has several, in the order in which they ran."""

    operation: Index
    kind: str
    """The engine's name for the layer that ran, after optimizing."""
    seconds: Seconds
    bytes: Index | None = None
    """Of its result, as is `rows`."""
    rows: Index | None = None
    is_repeat: bool = False
    """An earlier task had made the same partition, perhaps under another key."""
