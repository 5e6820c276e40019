"""A function that is called where it should be handed over, as in `submit(work(x))`. The driver then runs it itself."""

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from diagnose.analyzers.engines import api_of, graph_calls
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Sample
from diagnose.recording.place import Place

_TAKES_TARGET = ("Thread", "Process")
_LEAST_SHARE = 0.02  # Of the run. Each line costs a search of the source.
_LITTLE_WORK = 0.25  # Of the driver's. Where the workers do more, what it returned was meant for them.


class EarlyCall(NamedTuple):
    place: Place
    handing_over: Call
    call: Call
    corrected: str
    """The statement as it should read."""
    held: Array
    mostly_waits: bool
    is_in_loop: bool


def early_call(view: Timeline) -> EarlyCall | None:
    """The one that holds the driver longest, with the time of all. A single call could overlap with nothing."""
    by_call: dict[tuple[Place, str], list[Sample]] = {}
    for sample in (each for thread in view.drivers for each in thread.samples if each.state in ("compute", "io")):
        for line, called in pairwise(view.stack(sample.stack)):
            if line.user:
                by_call.setdefault((line, called.function), []).append(sample)
    least_s = _LEAST_SHARE * view.wall_s
    hot = {key: samples for key, samples in by_call.items() if sum(each.seconds for each in samples) >= least_s}
    found = [each for (line, name), samples in hot.items() for each in _at(view, line, name, samples)]
    if len(found) < 2 and not any(each.is_in_loop for each in found):
        return None
    longest = max(found, key=lambda each: float(each.held.sum()))
    held = sum((each.held for each in found), np.zeros(view.n))
    return longest._replace(held=held) if view.task_s < _LITTLE_WORK * held.sum() else None


def _at(view: Timeline, line: Place, name: str, samples: list[Sample]) -> Iterator[EarlyCall]:
    statement = statement_at(view.run, line)
    call = statement.call(name) if statement else None
    if not (statement and call) or call.node.keywords or _makes_a_function(statement, name):
        return
    for outer in statement.calls:
        if corrected := _corrected(view, outer, call):
            held = sum((over_time(view, sample) for sample in samples), np.zeros(view.n))
            waited_s = sum(sample.seconds for sample in samples if sample.state == "io")
            is_repeated = statement.repeats(call.node)
            yield EarlyCall(line, outer, call, corrected, held, 2 * waited_s > held.sum(), is_repeated)


def _makes_a_function(statement: Statement, name: str) -> bool:
    definition = statement.definition(name)
    inside = list(ast.walk(definition.node))[1:] if definition else []
    return any(
        isinstance(node, ast.Lambda | ast.FunctionDef) or getattr(node, "id", "") == "partial" for node in inside
    )


def _corrected(view: Timeline, outer: Call, call: Call) -> str:
    """Empty unless `call` stands where `outer` expects a function."""
    arguments = list(map(call.text_of, call.node.args))
    packed = f"({', '.join(arguments)}{',' * (len(arguments) == 1)})"
    if outer.name in _TAKES_TARGET and outer.argument("target") is call.node and not outer.argument("args"):
        return outer.with_keywords({"target": call.callee, "args": packed if arguments else None})
    if outer.node.args != [call.node]:
        return ""
    options = list(map(outer.text_of, outer.node.keywords))
    if outer.name == graph_calls.DELAY:
        return outer.replaced_by(f"{outer.callee}({', '.join([call.callee, *options])})({', '.join(arguments)})")
    methods = (api_of(entry.api).methods.get(outer.name) for entry in view.run.submissions)
    method = next(filter(None, methods), None)
    if method is None or method.maps:
        return ""
    return outer.with_arguments([call.callee, *([packed] if method.packs_arguments else arguments), *options])
