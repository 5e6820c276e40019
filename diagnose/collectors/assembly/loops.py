"""Turns the loop watcher's records into the facts of a recording."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from diagnose.collectors.assembly.totals.buckets import FINEST_S, NamedBuckets
from diagnose.collectors.loops.calls import OpenCall, Values, Variables
from diagnose.collectors.loops.structure import SourceFile, Structure
from diagnose.collectors.probe import loop_records as records
from diagnose.recording.loops import Call, Loop, LoopFacts, Loss, Solver
from diagnose.recording.place import Place
from diagnose.recording.secrets import mask

_MAX_LOOPS, _MAX_KEPT_LOOPS, _MAX_SOLVERS, _MAX_LOSSES, _MAX_STREAMS = 300, 24, 100, 20, 2000
_MAX_ROWS_OF_A_LOOP = 2000
_MAX_SOURCE_BYTES = 2_000_000
_WORTH_KEEPING_S = 0.05
Span = tuple[float, float]


class _Watched(Struct):
    """A loop as called from one line."""

    loop: Loop
    variables: Variables
    lanes: set[tuple[int, int]] = set()
    spacing: int = 1
    rows: int = 0

    def keep(self, call: OpenCall) -> None:
        loop = self.loop
        if loop.calls_read % self.spacing == 0:
            loop.calls.append(call.call(self.variables))
            self.rows += len(loop.calls[-1].times)
        loop.calls_read += 1
        if self.rows > _MAX_ROWS_OF_A_LOOP:
            self.spacing *= 2
            del loop.calls[1::2]
            self.rows = sum(len(each.times) for each in loop.calls)


class _Stream(Struct):
    values: Values = field(default_factory=Values)
    context: records.Context = field(default_factory=records.Context)
    open: dict[Structure, tuple[_Watched, OpenCall]] = {}

    def note_end(self, time: float) -> None:
        for _, call in self.open.values():
            call.ended_by = call.ended_by or time

    def close(self, structure: Structure) -> None:
        watched, call = self.open.pop(structure)
        watched.keep(call)


class _SolverTotals(Struct):
    solver: Solver
    lanes: set[tuple[int, int]] = set()
    over_time: NamedBuckets[str] = field(default_factory=NamedBuckets)

    def build(self, width: float) -> Solver:
        return replace(self.solver, lanes=len(self.lanes), over_time=self.over_time.series(width))


class LoopCollector:
    def __init__(self, locate: Callable[[Place], Place] = lambda place: place) -> None:
        """`locate` finds the file of a function that was sent by value."""
        self._locate = locate
        self._functions: dict[tuple[int, int], records.Function] = {}
        self._files: dict[str, SourceFile | None] = {}
        self._streams: dict[tuple[int, int], _Stream] = {}
        self._loops: dict[tuple[Structure, records.Line | None], _Watched] = {}
        self._solvers: dict[tuple[str, records.Line | None], _SolverTotals] = {}
        self._losses: dict[tuple[str, str], Loss] = {}
        self._penalty: float | None = None
        self._unread_s: dict[Literal["source", "variables"], float] = {}

    def feed(self, process: int, record: records.Record, origin: float, span: Span = (0.0, 0.0)) -> None:
        """`origin` is the run's start as a Unix time; `span` is the part of the run that the record covers."""
        match record:
            case records.Function():
                self._add_function(process, record)
            case records.Reading():
                # A generated expression can be nested deeper than we can follow.
                with contextlib.suppress(RecursionError, OverflowError):
                    self._add_reading(process, record, max(record.time - origin, 0.0))
            case records.Left():
                self._stream(process, record.stream).note_end(max(record.time - origin, 0.0))
            case records.Solved():
                self._add_solver(process, record, *span)
            case records.Lost():
                self._add_loss(record, origin)
            case records.Penalty():
                self._penalty = min(max(self._penalty or 0.0, record.factor), 1e6)

    def build(self, width: float = FINEST_S) -> LoopFacts:
        running: dict[int, list[Call]] = {}
        for stream in self._streams.values():
            for watched, call in stream.open.values():
                running.setdefault(id(watched), []).append(call.call(watched.variables))
        loops = [_finished(watched, running.get(id(watched), [])) for watched in self._longest()]
        solvers = [totals.build(width) for totals in self._solvers.values()]
        return LoopFacts(loops, solvers, list(self._losses.values()), self._penalty, dict(self._unread_s))

    def places(self) -> Iterator[Place]:
        for watched in self._longest():
            place = watched.loop.place
            yield from filter(None, (place, watched.loop.caller))
            yield from (replace(place, line=variable.line) for variable in watched.variables.known.values())
        yield from (each.solver.caller for each in self._solvers.values() if each.solver.caller)
        yield from (loss.place for loss in self._losses.values() if loss.place)

    def _place(self, raw: records.Line | None) -> Place | None:
        return self._locate(Place(*raw)) if raw else None

    def _longest(self) -> list[_Watched]:
        worthy = (watched for watched in self._loops.values() if watched.loop.seconds >= _WORTH_KEEPING_S)
        return sorted(worthy, key=lambda watched: -watched.loop.seconds)[:_MAX_KEPT_LOOPS]

    def _add_function(self, process: int, function: records.Function) -> None:
        if self._files.get(function.file) is None:
            # A function that was sent to a remote worker has its source here, and a library there has it there.
            self._files[function.file] = _parse(function.source, function.file)
        self._functions[process, function.function] = replace(function, source=None)

    def _add_reading(self, process: int, reading: records.Reading, time: float) -> None:
        stream = self._stream(process, reading.stream)
        stream.context = reading.context or stream.context
        stream.values.update(reading)
        function = self._functions.get((process, reading.function))
        if function is None:
            return
        source = self._files[function.file]
        if source is None or reading.values is None:
            if function.user:
                reason: Literal["source", "variables"] = "source" if source is None else "variables"
                self._unread_s[reason] = self._unread_s.get(reason, 0.0) + reading.seconds
            return
        stream.note_end(time)  # Unless the reading shows that the call goes on.
        around = source.loops_around(function.name, reading.line)
        for structure, (_, call) in list(stream.open.items()):
            if structure not in around or not call.continues(reading, stream.values):
                stream.close(structure)
        for depth, structure in enumerate(around):
            watched = self._watched(function, structure, stream.context, depth)
            if watched is None:
                continue
            if structure in stream.open and stream.open[structure][0] is not watched:
                stream.close(structure)
            if structure not in stream.open:
                stream.open[structure] = watched, OpenCall(structure, process, reading.frame)
            stream.open[structure][1].add(reading, time, stream.values, watched.variables)
            watched.loop.seconds += reading.seconds
            watched.lanes.add((process, reading.stream))

    def _stream(self, process: int, number: int) -> _Stream:
        stream = self._streams.pop((process, number), None) or _Stream()
        self._streams[process, number] = stream
        if len(self._streams) > _MAX_STREAMS:
            quietest = self._streams.pop(next(iter(self._streams)))
            for structure in list(quietest.open):
                quietest.close(structure)
        return stream

    def _watched(
        self, function: records.Function, structure: Structure, context: records.Context, depth: int
    ) -> _Watched | None:
        key = structure, context.caller
        if key not in self._loops and len(self._loops) < _MAX_LOOPS:
            loop = Loop(
                Place(function.file, structure.line, function.name, function.user),
                structure.end_line,
                seconds=0.0,
                caller=self._place(context.caller),
                task=context.task,
                depth=context.depth + depth,
                limit_name=structure.counter.limit_name() if structure.counter else "",
                leaves_early=structure.leaves_early,
                tests=[test.facts for test in structure.tests],
            )
            self._loops[key] = _Watched(loop, Variables(structure))
        return self._loops.get(key)

    def _add_solver(self, process: int, solved: records.Solved, start: float, end: float) -> None:
        key = solved.name, solved.caller
        if key not in self._solvers:
            if len(self._solvers) >= _MAX_SOLVERS:
                return
            solver = Solver(solved.name, solved.limit_name, by_library=solved.by_library, task=solved.task)
            self._solvers[key] = _SolverTotals(replace(solver, caller=self._place(solved.caller)))
        totals = self._solvers[key]
        solver = totals.solver
        totals.lanes.add((process, solved.thread))
        for name in ("calls", "seconds", "capped", "capped_s", "capped_iterations", "warned"):
            setattr(solver, name, min(getattr(solver, name) + getattr(solved, name), 10**12))
            # A call is counted where it ends, and its seconds where they were spent.
            amount = getattr(solved, name)
            since = min(start, end - amount) if name in ("seconds", "capped_s") else start
            totals.over_time.add(since, end, {name: amount})
        if solved.capped or (solved.warned and not solver.capped):
            solver.limit, solver.limit_name = solved.limit, solved.limit_name
            solver.tolerance, solver.message = solved.tolerance, mask(solved.message)

    def _add_loss(self, lost: records.Lost, origin: float) -> None:
        known = self._losses.get((lost.sent_type, lost.serializer))
        if len(self._losses) < _MAX_LOSSES and (known is None or not (known.place or known.task)):
            self._losses[lost.sent_type, lost.serializer] = Loss(
                lost.sent_type,
                lost.arrives_as,
                lost.serializer,
                lost.attributes,
                lost.base,
                lost.pickle_drops,
                lost.shape,
                lost.time - origin,
                self._place(lost.place),
                lost.task,
            )


def _finished(watched: _Watched, running: list[Call]) -> Loop:
    loop = watched.loop
    calls = loop.calls + running[:: 1 + sum(len(call.times) for call in running) // _MAX_ROWS_OF_A_LOOP]
    traced = {name for call in calls for name in call.traces}
    variables = [variable for name, variable in watched.variables.known.items() if name in traced]
    return replace(
        loop, calls=calls, calls_read=loop.calls_read + len(running), variables=variables, lanes=len(watched.lanes)
    )


def _parse(text: str | None, file: str) -> SourceFile | None:
    try:
        path = Path(file)
        if text is None and path.suffix == ".py" and path.is_file() and path.stat().st_size < _MAX_SOURCE_BYTES:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        return None if text is None else SourceFile(text)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None
