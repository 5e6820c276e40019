"""How an engine's calls look in the user's code, so that advice can find and rewrite them."""

from collections.abc import Callable

from msgspec import Struct

from diagnose.analyzers.source import Call


class Layout(Struct, frozen=True):
    lanes: int
    threads: int | None
    """Per process; None where each lane should be a process."""
    bytes_per_lane: float | None = None
    """None where memory should be left as it is."""
    on_batch_system: bool = False


class Method(Struct, frozen=True, kw_only=True):
    """A call that hands out work. Its first argument is the function."""

    maps: bool = False
    """Its second argument holds the items. Else it sends one task."""
    zips: bool = False
    """Further arguments hold more items, which are walked in step."""
    packs_arguments: bool = False
    """The arguments of a task are one tuple."""
    wraps: bool = False
    """It is written `method(function)(arguments)`."""
    options: tuple[str, ...] = ()
    """Its own keywords, where it passes the others on to the function."""
    batch: str = ""
    """The keyword for the number of items per task."""
    batch_position: int | None = None
    pin: str = ""
    """The keyword that ties tasks to workers."""
    without_waiting: str = ""
    """The method that returns a handle at once, if this one waits."""
    result: str = ""
    """The handle's method that waits for the result."""
    gather: str = ""
    """The method that waits for the results of all the handles that this one returns."""
    yields_results: bool = False
    """It returns an iterator over the results."""


class Starter(Struct, frozen=True, kw_only=True):
    """A call that starts workers."""

    respell: Callable[[Call, Layout], list[str]]
    """The user's statement with another layout, after any import that it needs. Empty if it cannot have one."""
    map: str = ""
    """Code that runs `{function}` on each of `{items}` in `{pool}`, and gives the results in order."""
    batch: str = ""
    """The keyword for the number of items per task, if it is set here."""
    initializer_position: int | None = None
    """Of `initializer`, which `initargs` follows. None if it has none."""
    all_cores: tuple[str, int] | None = None
    """The keyword and value that ask for them, if it starts no workers without that."""
    given_pool: str = ""
    """The keyword for workers that run already, if the call also runs the tasks and then ends its own."""
    recycle: str = ""
    """The keyword that replaces each worker after some tasks."""
