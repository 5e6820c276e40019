"""Sorts the readings of a loop into its calls, and keeps them bounded."""

import ast
import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct, field

from diagnose.collectors.loops.expressions import called, copied, evaluate, paths_in
from diagnose.collectors.loops.structure import Structure, Test
from diagnose.collectors.probe.loop_records import Array, Reading
from diagnose.recording.loops import Call, Trace, Variable, stored

Value = float | Array
T = TypeVar("T")

_MAX_OPEN_ROWS, _MAX_KEPT_ROWS = 256, 80
_MAX_TRACES = 16
_ROLE_ORDER = {"stepped": 0, "state": 1, "derived": 2, "other": 3}
_FILLS = {"zeros": 0.0, "zeros_like": 0.0, "ones": 1.0, "ones_like": 1.0}


class Values:
    """What a stream's function holds now."""

    def __init__(self) -> None:
        self.all: dict[str, Value] = {}
        self.numbers: dict[str, float] = {}

    def update(self, reading: Reading) -> None:
        for name, value in (reading.values or {}).items():
            for key in (name, f"{name}[-1]", f"{name}[-2]"):
                self.all.pop(key, None)
                self.numbers.pop(key, None)
            if isinstance(value, Array):
                self.all[name] = value
                for back, entry in ((1, value.last), (2, value.last_but_one)):
                    if entry is not None:
                        self.numbers[f"{name}[-{back}]"] = float(entry)
            elif value is not None:
                self.all[name] = value if isinstance(value, int) else float(value)
                self.numbers[name] = float(value)


class Row(NamedTuple):
    number: int
    time: float
    cpu_s: float
    iteration: int | None
    residuals: list[float | None]
    values: dict[str, Value]


class _Change(Struct):
    mark: object
    as_at_start: bool
    last: int = 0
    """The number of the row at which it last changed."""


class OpenCall(Struct):
    structure: Structure
    process: int
    frame: int
    seconds: float = 0.0
    limit: int | None = None
    rounds: int = 0
    ended_by: float | None = None
    rows: list[Row] = []
    _line: int = 0
    _spacing: int = 1
    _strides: deque[int] = field(default_factory=lambda: deque(maxlen=8))
    _tolerances: list[float | None] = []
    _changes: dict[str, _Change] = {}
    _numbers: dict[str, float] = {}

    def continues(self, reading: Reading, values: Values) -> bool:
        counter, before = self.structure.counter, self.rows[-1].iteration
        if reading.frame != self.frame or counter is None:
            return reading.frame == self.frame
        done = counter.done(values.numbers)
        if done is None or before is None:
            return before is None
        return done >= before and counter.limit(values.numbers) == self.limit

    def add(self, reading: Reading, time: float, values: Values, variables: "Variables") -> None:
        structure, numbers = self.structure, values.numbers
        done = structure.counter.done(numbers) if structure.counter else None
        self.limit = structure.counter.limit(numbers) if structure.counter else None
        if self.rows and self.rows[-1].iteration is None and done is not None:
            self.rows, self._changes = [], {}  # It had not begun to count.
        last = self.rows[-1] if self.rows else None
        stride = done - last.iteration if last and done is not None and last.iteration is not None else 0
        self._strides.append(stride)
        self.seconds += reading.seconds
        self.ended_by = None
        self.rounds += reading.line < self._line
        self._line = reading.line
        self._tolerances = [evaluate(test.tolerance, numbers) if test.tolerance else None for test in structure.tests]
        residuals = [self._residual(test, numbers, stride) for test in structure.tests]
        self._numbers = dict(numbers)
        number = last.number + 1 if last else 0
        held = variables.pick(values)
        self._note_changes(held, number, values, variables)
        if last and last.number % self._spacing:
            self.rows.pop()  # It was kept only as the latest.
        self.rows.append(Row(number, time, reading.cpu_s, done, residuals, held))
        if len(self.rows) > _MAX_OPEN_ROWS:
            self._spacing *= 2
            self.rows = [row for row in self.rows if row.number % self._spacing == 0 or row.number == number]

    def call(self, variables: "Variables") -> Call:
        rows = evenly(self.rows, _MAX_KEPT_ROWS)
        traces = {name: self._trace(name, rows, variables) for name in self._changes}
        return Call(
            self.process,
            self.seconds,
            [round(row.time, 4) for row in rows],
            [round(row.cpu_s, 4) for row in rows],
            [row.iteration for row in rows if row.iteration is not None],
            self.limit,
            stride=max(self._strides),
            rounds=self.rounds,
            ended_by=self.ended_by and round(self.ended_by, 4),
            residuals=[[stored(row.residuals[index]) for row in rows] for index in range(len(self._tolerances))],
            tolerances=[stored(tolerance) for tolerance in self._tolerances],
            traces={name: trace for name, trace in traces.items() if trace.subnormal or variables.matters(name)},
        )

    def _residual(self, test: Test, numbers: Mapping[str, float], stride: int) -> float | None:
        if test.residual is None:
            return None
        paths = set(paths_in(test.residual))
        for old, new in self.structure.flow.copies.items():
            # For most of an iteration `old` equals `new`, so the step is taken from one reading to the next.
            if old in paths and new in paths and new in numbers and numbers.get(old) == numbers[new]:
                if not stride or new not in self._numbers:
                    return None
                step = (numbers[new] - self._numbers[new]) / stride
                return evaluate(test.residual, {**numbers, old: numbers[new] - step}) or None
        return evaluate(test.residual, numbers)

    def _note_changes(self, held: Mapping[str, Value], number: int, values: Values, variables: "Variables") -> None:
        for name, value in held.items():
            is_history = variables.known[name].kind == "history"
            mark = repr(value) if not isinstance(value, Array) else value.last if is_history else value.checksum
            change = self._changes.get(name)
            if change is None:
                is_initial = _is_initial(value, is_history, self.structure.initial.get(name), values)
                self._changes[name] = _Change(mark, is_initial or self.structure.has_no_step(name, values.numbers))
            elif change.mark != mark:
                change.mark, change.last = mark, number

    def _trace(self, name: str, rows: list[Row], variables: "Variables") -> Trace:
        held = [row.values.get(name) for row in rows]
        is_history, change = variables.known[name].kind == "history", self._changes[name]
        levels = [(v.last if is_history else v.level) if isinstance(v, Array) else stored(v) for v in held]
        shares = [min(max(value.subnormal, 0.0), 1.0) if isinstance(value, Array) else 0.0 for value in held]
        last_change = next(index for index, row in enumerate(rows) if row.number >= change.last)
        return Trace(levels, last_change, change.as_at_start, shares if any(shares) else [])


class Variables:
    """Those of a loop that are worth keeping."""

    def __init__(self, structure: Structure) -> None:
        self.known: dict[str, Variable] = {}
        self._structure = structure
        self._seen: set[str] = set()

    def pick(self, values: Values) -> dict[str, Value]:
        fresh = [self._describe(name, values.all[name]) for name in values.all.keys() - self._seen]
        self._seen |= values.all.keys()
        for variable in sorted(filter(None, fresh), key=lambda each: (_ROLE_ORDER[each.role], each.line, each.name)):
            if len(self.known) < _MAX_TRACES or variable.role == "stepped":
                self.known[variable.name] = variable
        return {name: values.all[name] for name in self.known if name in values.all}

    def matters(self, name: str) -> bool:
        return self.known[name].role != "other" or any(test.facts.subject == name for test in self._structure.tests)

    def _describe(self, name: str, value: Value) -> Variable | None:
        structure = self._structure
        role, line = structure.role(name), structure.line_of(name)
        if role is None:
            return None
        if not isinstance(value, Array):
            changes = bool(structure.flow.writes_to(name)) or role == "stepped"
            return Variable(name, line, "number", role, type(value).__name__) if changes else None
        writes = structure.flow.writes_to(name)
        grows = value.length is not None and bool(writes) and all(write.collects for write in writes)
        kind: Literal["array", "history"] = "history" if grows else "array"
        return Variable(name, line, kind, role, value.dtype, "" if grows else value.shape, value.whole)


def _is_initial(value: Value, is_history: bool, initial: ast.expr | None, values: Values) -> bool:
    if not isinstance(value, Array):
        return initial is not None and isinstance(initial, ast.Constant) and evaluate(initial, {}) == value
    if is_history:
        return (value.length or 0) > 1 and value.first == value.last
    if initial is None:
        return False
    origin = values.all.get(copied(initial) or "")
    is_copy = isinstance(initial, ast.Call) and isinstance(origin, Array) and origin.checksum == value.checksum
    return is_copy or _FILLS.get(called(initial), math.nan) == value.level


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of them, with the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[round(index * (len(items) - 1) / (count - 1))] for index in range(count)]
