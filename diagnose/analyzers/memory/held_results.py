"""The line that makes a graph keep all of its chunks: one that combines data with a summary of that same data."""

import math
from dataclasses import dataclass

from diagnose.recording.model import Run
from diagnose.recording.operations import Operation

_REDUCTIONS = ("mean", "sum", "std", "var", "min", "max", "median", "quantile", "percentile", "count", "average", "norm")


@dataclass(frozen=True)
class Barrier:
    """As in `x - x.mean()`: no chunk of `x` can be used up until the mean is known, which needs them all."""

    combining: Operation
    summary: Operation
    held_bytes: int | None


def find_barrier(run: Run) -> Barrier | None:
    """The one that holds most."""
    operations = run.operations
    summaries = [index for index, operation in enumerate(operations) if _sums_up_chunks(operations, operation)]
    if not summaries:
        return None
    sources = _sources(operations)
    barriers = []
    for combining in operations:
        for summary in summaries:
            summed_up = [each for each in combining.inputs if summary in sources[each]]
            whole = [each for each in combining.inputs if not sources[each] & {*summaries}]
            if summed_up and (data := next((each for each in whole if sources[each] & sources[summary]), None)) is not None:
                barriers.append(Barrier(combining, operations[summary], _bytes_of(operations[data])))
    return max(barriers, key=lambda barrier: barrier.held_bytes or 0, default=None)


def _sources(operations: list[Operation]) -> list[set[int]]:
    """For each, itself and all that it is made from. What was persisted is in memory anyway, and has no past."""
    sources: list[set[int]] = []
    for index, operation in enumerate(operations):
        earlier = [sources[each] for each in operation.inputs if each < index and operation.call != "persist"]
        sources.append({index}.union(*earlier))
    return sources


def _sums_up_chunks(operations: list[Operation], operation: Operation) -> bool:
    """A reduction along an axis that is not cut into chunks needs only one chunk at a time."""
    if operation.call.removeprefix("nan") not in _REDUCTIONS or not operation.inputs:
        return False
    before = _chunk_count(operations[operation.inputs[0]])
    return before is None or (_chunk_count(operation) or 1) < before


def _chunk_count(operation: Operation) -> int | None:
    if not operation.shape:
        return None
    return math.prod(math.ceil(length / max(chunk, 1)) for length, chunk in zip(operation.shape, operation.chunks, strict=False))


def _bytes_of(operation: Operation) -> int | None:
    return operation.bytes or (operation.output.bytes if operation.output else None)
