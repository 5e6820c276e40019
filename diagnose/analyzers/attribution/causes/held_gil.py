"""How much of their computing threads do under the GIL. It shows even where no other thread wants it."""

import ast

from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.samples import is_from_outside
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Sample

_PLAIN_BUILTINS = frozenset("abs all any dict int len list max min pow range round set sorted str sum tuple".split())
_MOSTLY = 0.7  # With less, two threads would still gain something.


def is_plain_python(view: Timeline) -> bool:
    return held_gil_s(view) > _MOSTLY * view.total("compute", "io")


def held_gil_s(view: Timeline) -> float:
    """A lower bound, and 0 unless all lanes are threads of one process."""
    workers = view.run.workers
    if len({worker.process for worker in workers}) != 1 or not all(worker.is_thread for worker in workers):
        return 0.0
    has_arrays = bool(view.run.processes[workers[0].process].libraries)
    samples = (sample for worker in workers for sample in worker.samples if sample.state == "compute")
    # The probe's own samples lean to where the GIL changes hands. A build with no GIL is never read from outside.
    exact = filter(is_from_outside, samples)
    return sum(sample.seconds * _held_share(view, sample, has_arrays) for sample in exact)


def _held_share(view: Timeline, sample: Sample, has_arrays: bool) -> float:
    """Compiled code may let go of it, in a call or in an operator on arrays."""
    in_calls = 0.0 if not sample.call_share or _calls_only_builtins(view, sample) else sample.call_share
    return max(1 - in_calls - sample.operator_share * has_arrays, 0.0)


def _calls_only_builtins(view: Timeline, sample: Sample) -> bool:
    stack = view.stack(sample.stack)
    statement = statement_at(view.run, stack[-1]) if stack and stack[-1].user else None
    callees = [call.node.func for call in statement.calls] if statement else []
    return bool(callees) and all(isinstance(each, ast.Name) and each.id in _PLAIN_BUILTINS for each in callees)
