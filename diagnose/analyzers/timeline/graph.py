"""The operations that a job's lines built: what feeds what, how each is partitioned, and what its tasks cost."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property

from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Run, Task
from diagnose.recording.operations import Operation, Part
from diagnose.recording.place import Place


def moves_data(part: Part) -> bool:
    return any(name in part.kind.lower() for name in graph_calls.SHUFFLE_LAYERS)


def main_part(task: Task) -> Part | None:
    return max(task.parts, key=lambda part: part.seconds, default=None)


def is_elementwise(operation: Operation) -> bool:
    """Of an array."""
    is_operator = operation.call.startswith("__") and operation.call not in graph_calls.NOT_ELEMENTWISE_OPERATORS
    is_plain = bool(operation.shape) and "rechunked" not in operation.options
    return is_plain and (is_operator or operation.call in graph_calls.ELEMENTWISE)


def chooses_partitions(operation: Operation) -> bool:
    """Whether an argument of its own decides how its result is cut up."""
    if operation.shape:
        is_source = not operation.inputs and operation.call not in graph_calls.KEEP_GIVEN_CHUNKS
        return is_source or operation.call in graph_calls.RECHUNK
    cutting = (*graph_calls.TAKE_NPARTITIONS, *graph_calls.READ_FILES)
    return operation.call in cutting or "split_out" in operation.options


class Graph:
    """Operations go by their index in the run. Times are those of the run that is given, which may be a window."""

    def __init__(self, run: Run) -> None:
        self.operations = run.operations
        self._tasks = run.tasks

    def __getitem__(self, index: int) -> Operation:
        return self.operations[index]

    @cached_property
    def parts(self) -> dict[int, list[tuple[Task, Part]]]:
        parts: dict[int, list[tuple[Task, Part]]] = {}
        for task in self._tasks:
            for part in task.parts:
                parts.setdefault(part.operation, []).append((task, part))
        return parts

    @cached_property
    def seconds(self) -> Totals[int]:
        return Totals.of(
            (index, part.seconds * task.weight) for index, parts in self.parts.items() for task, part in parts
        )

    @cached_property
    def task_counts(self) -> Totals[int]:
        """A fused task counts for each operation in it."""
        return Totals.of((index, task.weight) for task in self._tasks for index in {p.operation for p in task.parts})

    @property
    def busiest_place(self) -> Place | None:
        return self[self.seconds.most_common(1)[0][0]].place if self.seconds else None

    @cached_property
    def _dependents(self) -> dict[int, list[int]]:
        dependents: dict[int, list[int]] = {}
        for index, operation in enumerate(self.operations):
            for source in operation.inputs:
                dependents.setdefault(source, []).append(index)
        return dependents

    def dependents(self, index: int) -> list[int]:
        return self._dependents.get(index, [])

    def upstream(self, index: int) -> list[int]:
        """Nearest first, beginning with itself."""
        return _reachable(index, lambda each: self[each].inputs)

    def downstream(self, index: int) -> list[int]:
        return _reachable(index, self.dependents)

    def spared_by_keeping(self, index: int) -> list[int]:
        """Itself and what lies before it, but not what later steps also take directly, as a filter does its table."""
        later = set(self.downstream(index)) - {index}
        rivals = {source for each in later for source in self[each].inputs} - later - {index}
        needed = {each for rival in rivals for each in _reachable(rival, lambda at: set(self[at].inputs) - {index})}
        return [each for each in self.upstream(index) if each not in needed]

    def trunk(self, index: int) -> list[int]:
        """Itself, its first input, that one's first input, and so on to a source."""
        return _reachable(index, lambda each: self[each].inputs[:1])

    def pieces(self, index: int) -> int:
        """How many partitions it has; 0 if that is not known. One that was optimized away has those of its input."""
        for operation in map(self.__getitem__, self.trunk(index)):
            if operation.shape:
                axes = zip(operation.shape, operation.chunks, strict=False)
                return math.prod(math.ceil(length / max(chunk, 1)) for length, chunk in axes)
            if operation.output:
                return operation.output.count
            if isinstance(count := operation.options.get("npartitions"), int):
                return count
        return 0

    def share_made(self, index: int) -> float:
        """Of its partitions. A slice needs only some."""
        made = sum(task.weight for task, part in self.parts.get(index, []) if not part.is_repeat)
        return min(made / max(self.pieces(index), 1), 1.0)

    def bytes(self, index: int) -> int | None:
        for operation in map(self.__getitem__, self.trunk(index)):
            if operation.bytes is not None:
                return operation.bytes
            if operation.output and operation.output.bytes is not None:
                return operation.output.bytes
        return None

    def narrowed_at(self, index: int, most: int) -> int | None:
        """The operation that chose to have no more than `most` partitions, if `index` has so few because of one."""
        chooser = None
        for each in self.trunk(index):
            if self.pieces(each) > most:
                break
            if chooses_partitions(self[each]) and self.pieces(each):
                chooser = each
            if self[each].call in ("repartition", *graph_calls.RECHUNK):
                break
        return chooser


def _reachable(start: int, neighbours: Callable[[int], Iterable[int]]) -> list[int]:
    """A line in a loop feeds itself, so the graph may have circles."""
    found, seen = [start], {start}
    for index in found:
        new = [each for each in neighbours(index) if each not in seen]
        found += new
        seen.update(new)
    return found
