"""Whether a run's result is that of the original job."""

import math
import re
from functools import cached_property

from msgspec import Struct

from diagnose.fixes.proof import volatile
from diagnose.fixes.proof.volatile import Printed

_FLOAT = re.compile(r"((?<![\w.])-?(?:\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)(?![\w.]))")
_LONGEST_QUOTE = 60  # Two of them fit a message.


class Result(Struct, frozen=True):
    """Content that is large or not text is given by its checksum."""

    status: int
    wall_s: float
    stdout: str
    files: dict[str, str]


class Reference:
    """The original job's result, and what two runs of it have shown to vary."""

    def __init__(self, first: Result, second: Result, source: str, tolerance: float = 0.0) -> None:
        """`source` is the text of the job's own code."""
        self.first, self._second, self._source = first, second, source
        has_clock = volatile.reads_clock(source)

        def text(one: str, other: str) -> _Text:
            runs = Printed(one.split("\n"), first.wall_s), Printed(other.split("\n"), second.wall_s)
            return _Text(*runs, has_clock, tolerance)

        self._stdout = text(first.stdout, second.stdout)
        self._names = text("\n".join(first.files), "\n".join(second.files))
        pairs = zip(self._in_order(first), self._in_order(second), strict=False)
        self._files = {name: text(first.files[name], second.files[twin]) for name, twin in pairs}

    @property
    def variation(self) -> str | None:
        """How the original differs from itself, if that rules out a comparison."""
        return self.difference(self._second)

    @property
    def proves_nothing(self) -> bool:
        """The job wrote no file, and printed at most times and text that stands in its source."""
        lines = [line.strip() for line in self._stdout.expected if not volatile.is_only_volatile(line)]
        computed = [line for line in lines if line and not any(f"{q}{line}{q}" in self._source for q in "'\"")]
        return not computed and not self.first.files

    def difference(self, result: Result) -> str | None:
        """A phrase such as "the output (`3` became `4`)"; None if the result is the same."""
        if result.status != self.first.status:
            return f"the exit status ({self.first.status} became {result.status})"
        if how := self._stdout.difference(result.stdout):
            return f"the output ({how})"
        names = self._in_order(result)
        if list(map(self._names.hide, names)) != list(map(self._names.hide, self._in_order(self.first))):
            return f"which files are written (`{min(set(names) ^ set(self.first.files))}`)"
        for (name, text), twin in zip(self._files.items(), names, strict=True):
            if text.difference(result.files[twin]):
                return f"the file `{name}`"
        return None

    def _in_order(self, result: Result) -> list[str]:
        return sorted(result.files, key=lambda name: (self._names.hide(name), name))


class _Text(Struct, dict=True):
    """One stream or file. It is only searched for volatile fields once it differs, since it may be long."""

    first: Printed
    second: Printed
    has_clock: bool
    tolerance: float

    @cached_property
    def expected(self) -> list[str]:
        return list(map(self.hide, self.first.lines))

    def hide(self, line: str) -> str:
        return volatile.hide(line, self._slots)

    def difference(self, content: str) -> str | None:
        lines = content.split("\n")
        if lines == self.first.lines:
            return None
        pairs = [list(zip(self.expected, self.first.lines, strict=True)), [(self.hide(line), line) for line in lines]]
        if self._has_no_order:
            pairs = [sorted(each) for each in pairs]
        for (old, shown_old), (new, shown_new) in zip(*pairs, strict=False):
            if not _are_close(old, new, self.tolerance):
                return _quote_change(shown_old, shown_new)
        if len(lines) != len(self.expected):
            return "the number of lines"
        return None

    @cached_property
    def _slots(self) -> set[volatile.Slot]:
        return volatile.volatile_slots(self.first, self.second, self.has_clock)

    @cached_property
    def _has_no_order(self) -> bool:
        """Workers that print, or results that are taken as they come."""
        again = list(map(self.hide, self.second.lines))
        return again != self.expected and sorted(again) == sorted(self.expected)


def _are_close(old: str, new: str, tolerance: float) -> bool:
    if old == new or not tolerance:
        return old == new
    old_parts, new_parts = _FLOAT.split(old), _FLOAT.split(new)
    # NumPy pads its columns to the longest number.
    if [part.split() for part in old_parts[::2]] != [part.split() for part in new_parts[::2]]:
        return False
    floats = zip(old_parts[1::2], new_parts[1::2], strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=tolerance) for a, b in floats)


def _quote_change(old: str, new: str) -> str:
    same = next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
    start = 0 if same < _LONGEST_QUOTE else same - _LONGEST_QUOTE // 2
    old, new = (line[start : start + _LONGEST_QUOTE].replace("`", "'").strip() for line in (old, new))
    return " became ".join(f"`{line}`" if line else "nothing" for line in (old, new))
