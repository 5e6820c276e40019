"""What may differ between two runs with the same result: times, temporary names, process ids.

Nothing else is ever overlooked. A number that varies for no such reason may be the result itself.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

_NUMBER = r"\d[\d,]*(?:\.\d+)?(?:e-\d+)?"
_TIME_WORDS = r"elapsed|took|taken|wall|duration|runtime|time|seconds|secs?"
_UNITS_S = {"ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60, "minutes": 60}
_UNIT = "|".join([*_UNITS_S, "seconds", "secs?", "s"])
_FIELD = re.compile(
    rf"""(?P<moment>\d{{4}}-\d\d-\d\d(?:[T\ _]\d\d[:-]?\d\d(?:[:-]?\d\d)?(?:[.,]\d+)?)?
        | (?<!\d)20\d{{6}}[-_T]?\d{{4,6}} | \b\d?\d:\d\d:\d\d(?:[.,]\d+)?)
    | (?P<name>diagnose-trials-\w+/tmp/[\w.-]+ | tmp[a-z0-9_]{{8}} | (?<=\ at\ )0x[0-9a-f]+
        | [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}} | (?:127\.0\.0\.1|localhost):\d+
        | \bpid\W{{0,3}}\d+ | (?:Worker|Process|Thread|Executor)-[\d_]+)
    | (?P<rate>\ *{_NUMBER}(?=\ ?\w*(?:/s|/sec|\ per\ second)\b))
    | \ *(?<![\w.])(?P<span>{_NUMBER})\ ?(?P<unit>{_UNIT})\b
    | (?<![a-z])(?:{_TIME_WORDS})(?:_s)?[\s"':=()]+(?:s\)[\s:=]*)?(?P<labelled>{_NUMBER})
        (?![\d.,]*\ ?(?:{_UNIT})\b|[\d:-])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SAYS_ELAPSED = re.compile(r"elapsed|took|taken|wall|runtime|(?:done|finished|completed) in|^\W*(total )?time\b", re.I)
_CLOCK_CALL = re.compile(r"\b(?:time|perf_counter|monotonic|process_time|default_timer|timer|now)(?:_ns)?\(\)")
_MOST_STEADY_DIGITS = 4  # A clock that is read more finely does not give the same figure twice.
_HIDDEN = "\0"

Slot = tuple[str, int]
"""A field's place: the shape of its line, and its number in that line."""


class Printed(NamedTuple):
    lines: Sequence[str]
    wall_s: float


def reads_clock(source: str) -> bool:
    return _CLOCK_CALL.search(source) is not None


def volatile_slots(first: Printed, second: Printed, has_clock: bool) -> set[Slot]:
    """`has_clock`: the job's code reads one. Otherwise a duration that it prints is a result like any other."""
    longest_s = max(first.wall_s, second.wall_s)
    earlier, later = _by_slot(first.lines), _by_slot(second.lines)
    slots = set()
    for slot in earlier.keys() & later.keys():
        fields = earlier[slot] + later[slot]
        varies = Counter(field[0] for field in earlier[slot]) != Counter(field[0] for field in later[slot])
        if all(_is_volatile(field, varies, has_clock, longest_s) for field in fields):
            slots.add(slot)
    return slots


def hide(line: str, slots: set[Slot]) -> str:
    for slot, field in reversed(list(_fields(line)) if slots else []):
        if slot in slots:
            line = line[: field.start()] + _HIDDEN + line[field.end() :]
    return line


def is_only_volatile(hidden_line: str) -> bool:
    return _HIDDEN in hidden_line and not re.search(r"\d", hidden_line)


def _is_volatile(field: re.Match[str], varies: bool, has_clock: bool, wall_s: float) -> bool:
    if field["moment"]:
        return varies or date.today().isoformat() in field[0]
    if field["name"]:
        return varies
    if field["rate"]:
        return varies and has_clock
    figure = (field["span"] or field["labelled"]).replace(",", "")
    seconds = float(figure) * _UNITS_S.get((field["unit"] or "s").lower(), 1)
    if not has_clock or seconds > wall_s + 0.5:  # It may be rounded up to a whole second.
        return False
    is_coarse = len(figure.replace(".", "").lstrip("0")) <= _MOST_STEADY_DIGITS
    return varies or (is_coarse and _SAYS_ELAPSED.search(field.string) is not None)


def _by_slot(lines: Sequence[str]) -> dict[Slot, list[re.Match[str]]]:
    found = defaultdict(list)
    for line in lines:
        for slot, field in _fields(line):
            found[slot].append(field)
    return found


def _fields(line: str) -> Iterator[tuple[Slot, re.Match[str]]]:
    shape = re.sub(r"[\d\s]+", "", _FIELD.sub(_HIDDEN, line))
    for number, field in enumerate(_FIELD.finditer(line)):
        yield (shape, number), field
