"""What the calling thread's frames say of a layer that Dask is making: who asked for it, and with which options."""

from __future__ import annotations

from _weakref import ref
from types import FrameType
from typing import Any

from ...inspection.places import PROBE, ROOT, USER, Places
from ...wire import Line, Scalar

_OPTIONS = frozenset(
    ("blocksize", "chunksize", "compression", "files_per_partition", "npartitions", "partition_size", "split_out")
)
_PLAIN = (str, int, float, bool)
_DECORATORS = ("wrapper", "wrapped", "inner", "_")
_CALLERS = 3  # A helper that two lines call makes two operations.
_HAS_FAST_LOCALS = 0x1


def variables_of(frame: FrameType, *names: str) -> list[Any]:
    """For a frame of a library's function. None for a variable that is not set."""
    code = frame.f_code
    if not code.co_flags & _HAS_FAST_LOCALS or "locals" in code.co_names:
        return [None] * len(names)
    variables = frame.f_locals
    values = [variables.get(name) for name in names]
    if type(variables) is dict:
        variables.clear()  # Before Python 3.13 this is a copy, which would keep the objects alive.
    return values


class Call:
    """The user's call into a library that is under way. It holds frames, so it must not outlive the hook."""

    def __init__(self, places: Places, frame: FrameType | None) -> None:
        self.line: Line | None = None
        self._frames: list[FrameType] = []
        """The libraries' frames below the user's line, innermost first."""
        callers: list[tuple[str, int, int]] = []
        while frame is not None and len(callers) < _CALLERS:
            code = places.code(ref(frame.f_code))
            if code.owner == ROOT:
                break
            if code.owner == USER:
                self.line = self.line or code.place(frame.f_lasti)
                callers.append((code.file, code.first_line, frame.f_lasti))
            elif not callers and code.owner != PROBE:
                self._frames.append(frame)
            frame = frame.f_back
        self.site = hash(tuple(callers)) & 0xFFFFFFFF

    def name(self) -> str:
        names = (frame.f_code.co_name for frame in reversed(self._frames))
        return next((name for name in names if name not in _DECORATORS), "")

    def options(self) -> dict[str, Scalar]:
        """The innermost value wins: there Dask has turned "infer" and "default" into what it does."""
        options: dict[str, Scalar] = {}
        for frame in reversed(self._frames):
            code = frame.f_code
            names = [*_OPTIONS.intersection(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])]
            if names:
                found = zip(names, variables_of(frame, *names), strict=True)
                options.update({name: value for name, value in found if _is_short_and_plain(value)})
            if code.co_name == "_maybe_chunk":  # xarray, whose `chunks=` goes by the names of the axes.
                axes = getattr(variables_of(frame, "var")[0], "_dims", ())
                options["axes"] = " ".join(axis for axis in axes if type(axis) is str)
        return options

    def stored_chunks(self) -> str:
        """Of the file that an array is being read from, as the libraries have looked them up. Empty if it has none."""
        frames = {frame.f_code.co_name: frame for frame in reversed(self._frames)}
        if "from_array" not in frames:
            return ""
        [lengths] = variables_of(frames["from_array"], "previous_chunks")
        if "_maybe_chunk" in frames:
            [variable] = variables_of(frames["_maybe_chunk"], "var")
            preferred = (getattr(variable, "_encoding", None) or {}).get("preferred_chunks") or {}
            lengths = tuple(map(preferred.get, getattr(variable, "_dims", ())))
        is_plain = type(lengths) is tuple and all(type(length) is int for length in lengths)
        return " ".join(map(str, lengths)) if is_plain else ""


def _is_short_and_plain(value: object) -> bool:
    return type(value) in _PLAIN and len(str(value)) < 19
