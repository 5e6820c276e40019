"""The user's calls that hand out work and that start workers."""

import ast
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.advice.expressions import origin, quoted
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.engines.calls import Layout, Method, Starter
from diagnose.analyzers.lines.iteration import Iteration, iteration_around
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.source.statement import parameters
from diagnose.recording.place import Place

# What libraries call the number of workers that they start.
_WORKER_KEYWORDS = ("n_jobs", "workers", "n_workers", "num_workers", "num_proc", "processes", "max_workers")


class Handout(Struct, frozen=True):
    statement: Statement
    call: Call
    method: Method
    function: ast.expr
    """As it is passed: a name, a method, a `partial` or a `lambda`."""
    seen_name: str = ""
    """What the tasks from this line were called as they ran."""

    @property
    def callable(self) -> ast.expr:
        """What `function` stands for. Of two choices, the one that carries data along."""
        node = origin(self.statement, self.function)[1]
        if isinstance(node, ast.IfExp):
            return node.orelse if isinstance(node.body, ast.Name) else node.body
        return node

    @property
    def is_passed_in(self) -> bool:
        """The function is a parameter, so its name here says nothing."""
        scope = self.statement.function
        return bool(scope and isinstance(self.function, ast.Name) and self.function.id in parameters(scope))

    @property
    def task(self) -> str:
        """The name of the user's function."""
        if self.is_passed_in and self.seen_name:
            return self.seen_name
        match self.callable:
            case ast.Call(func=func, args=[inner, *_]) if last_name(func) == "partial":
                return last_name(inner) or "task"
            case ast.Lambda(body=ast.Call(func=inner)):
                return last_name(inner) or "task"
        return last_name(self.function) or self.seen_name or "task"

    @property
    def iteration(self) -> Iteration | None:
        return iteration_around(self.statement, self.call.node)

    @property
    def items(self) -> ast.expr | None:
        """What there is a task for each of."""
        if self.method.maps:
            return self.call.argument("iterable", 1)
        return self.iteration.items if self.iteration else None

    @property
    def iterables(self) -> list[ast.expr]:
        """`items`, and those that are walked in step with it."""
        if self.method.zips:
            return self.call.node.args[1:]
        return [self.items] if self.items else []

    @property
    def items_in_words(self) -> str:
        texts = [self.call.text_of(each) for each in self.iterables]
        return quoted(f"zip({', '.join(texts)})" if len(texts) > 1 else "".join(texts), "the items")

    @property
    def arguments(self) -> list[ast.expr]:
        """The positional arguments of a single task; empty if they are not spelled out here."""
        if self.method.maps:
            return []
        if self.method.packs_arguments:
            packed = self.call.argument("args", 1)
            return packed.elts if isinstance(packed, ast.Tuple | ast.List) else []
        return self.call.node.args[0 if self.method.wraps else 1 :]

    @property
    def keywords(self) -> list[ast.keyword]:
        """Those that the call passes on to a single task."""
        if self.method.maps or self.method.packs_arguments:
            return []
        return [each for each in self.call.node.keywords if each.arg not in (*self.method.options, "func")]

    @property
    def packed_keywords(self) -> ast.expr | None:
        """The dict of a single task's keywords, where the call takes them as one."""
        return self.call.argument("kwds", 2) if self.method.packs_arguments and not self.method.maps else None

    @property
    def has_keywords(self) -> bool:
        """A function that stands in for the task must then take them too."""
        return bool(self.keywords or self.packed_keywords)

    def with_task(self, function: str, arguments: list[str]) -> str:
        """The statement with another function, and other `arguments` or items."""
        call = self.call
        keywords = [call.text_of(each) for each in call.node.keywords if each.arg not in ("args", "iterable", "func")]
        if self.method.wraps:
            wrapper = call.callee.replace(f"({call.text_of(self.function)}", f"({function}", 1)
            return call.replaced_by(f"{wrapper}({', '.join([*arguments, *keywords])})")
        if self.method.maps:
            arguments = [*arguments, *map(call.text_of, call.node.args[2:])]
        elif self.method.packs_arguments:
            arguments = [f"[{', '.join(arguments)}]", *map(call.text_of, call.node.args[2:])]
        return call.with_arguments([function, *arguments, *keywords])


class Start(NamedTuple):
    statement: Statement
    call: Call
    starter: Starter


def handout_at(view: View, place: Place | None) -> Handout | None:
    statement = statement_at(view.run, place)
    if not statement:
        return None
    entries = [entry for entry in view.submissions if _is_within(entry.place, statement)]
    methods = {name: method for entry in entries for name, method in api_of(entry.api).methods.items()}
    # A collection's `map` only adds to a graph.
    lazy = {each.call for each in view.run.operations if _is_within(each.place, statement)}
    seen = (group.name for group in view.groups if _is_within(group.place, statement) and group.name.isidentifier())
    name = next(seen, "")
    for call in statement.calls:
        callee = call.node.func
        if isinstance(callee, ast.Call) and callee.args:
            method = methods.get(last_name(callee.func))
            if method and method.wraps:
                return Handout(statement, call, method, callee.args[0], name)
        elif call.name in methods.keys() - lazy and (function := call.argument("func", 0)):
            if call.receiver or call.name.endswith("_map"):  # A plain `map` or `starmap` is Python's own.
                return Handout(statement, call, methods[call.name], function, name)
    return None


def _is_within(place: Place | None, statement: Statement) -> bool:
    if not place or place.file != statement.place.file:
        return False
    return statement.node.lineno <= place.line <= (statement.node.end_lineno or 0)


def start_of(view: View, place: Place | None, task: str = "") -> Start | None:
    """The call that starts the workers to which the line at `place` hands its work: that of `task`, if it has two."""
    starters = {**view.engine.starters, **(view.engine.thread_starters if view.uses_threads else {})}
    handing_out = statement_at(view.run, place)
    calls = handing_out.calls if handing_out else []
    calls = [call for call in calls if call.node.args and last_name(call.node.args[0]) == task] if task else calls
    receivers = {call.receiver for call in calls}
    of_task = [handing_out.definition(name) for name in receivers] if task and handing_out else []
    for statement in [*filter(None, of_task), *_statements_behind(view, place)]:
        if call := statement.call(*starters) if starters else None:
            call = _opened_as(statement, receivers, starters) or call
            return Start(statement, call, starters[call.name])
    return None


def _opened_as(statement: Statement, names: set[str], starters: Mapping[str, Starter]) -> Call | None:
    """One `with` may open both a pool of processes and one of threads."""
    items = statement.node.items if isinstance(statement.node, ast.With) else []
    opened = [item.context_expr for item in items if item.optional_vars and last_name(item.optional_vars) in names]
    return next((call for call in statement.calls if call.node in opened and call.name in starters), None)


def start_above(view: View, place: Place | None) -> Start | None:
    """The last call above `place` in its function that starts workers. A graph runs on them without naming them."""
    statement, starters = statement_at(view.run, place), view.engine.starters
    if not (statement and starters):
        return None
    nodes = (node for node in ast.walk(statement.function or statement.excerpt.tree) if isinstance(node, ast.stmt))
    above = [statement.at(node) for node in nodes if node.lineno <= statement.node.lineno]
    for each in sorted(above, key=lambda each: -each.node.lineno):
        if each.function is statement.function and (call := each.call(*starters)):
            return Start(each, call, starters[call.name])
    return None


def with_layout(view: View, layout: Layout) -> tuple[Place, list[str]] | None:
    """The line that sets the number of workers, as it would read with `layout`."""
    if view.nesting and view.is_work_inside and not view.nesting.inner_groups:
        return None  # The threads that do the work are started by hand.
    if view.pools_at_once > 1:
        lanes = math.ceil(layout.lanes / view.pools_at_once)
        layout = replace(layout, lanes=lanes, threads=layout.threads and lanes)
    start = start_of(view, view.main_place)
    if start and any(each.arg is None for each in start.call.node.keywords):  # `**options` may set it too.
        return None
    if start and (code := start.starter.respell(start.call, layout)):
        return start.statement.place, code
    if bool(layout.threads) != view.uses_threads:  # A library lets its user choose only how many.
        return None
    for statement in _statements_behind(view, view.main_place):
        for call in statement.calls:
            for keyword in _WORKER_KEYWORDS:
                given = call.argument(keyword)
                if given and type(statement.constant(given)) is int:
                    return statement.place, [call.with_keyword(keyword, layout.lanes)]
    return None


def is_run_by_library(view: View) -> bool:
    """Whether the line that starts the workers calls something that is not the engine's."""
    statements = [statement_at(view.run, entry.place) for entry in view.pool_starts]
    return bool(view.engine.starters) and any(each and not each.call(*view.engine.starters) for each in statements)


def _statements_behind(view: View, place: Place | None) -> Iterator[Statement]:
    """Where what is called at `place` was made, that line itself, and the lines that were seen to start workers."""
    if statement := statement_at(view.run, place):
        for call in statement.calls:
            if definition := statement.definition(call.receiver or call.name):
                yield definition
        yield statement
    starts = [entry for entry in view.pool_starts if view.run.processes[entry.process].role != "worker"]
    yield from filter(None, (statement_at(view.run, entry.place) for entry in starts))
