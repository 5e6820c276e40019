"""Edits that set, add or remove one option, call or statement."""

from collections.abc import Iterator

import libcst as cst

from diagnose.analyzers.engines.graph_calls import RIVAL_OPTIONS
from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import imports, nodes, pools, settings
from diagnose.fixes.syntax.rewrite import Rewrite

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ONE_THREAD = ("synchronous", "sync", "single-threaded")


def keep_workers(request: Request) -> Iterator[Edit]:
    for maker in pools.makers_at(request.source, request.line):
        rewrite = Rewrite(request.source)
        rewrite.swap(maker, nodes.with_arguments(maker, maxtasksperchild=None, max_tasks_per_child=None))
        yield rewrite.edit("let the workers live on", maker)


def unpin(request: Request) -> Iterator[Edit]:
    for call in request.source.at(request.line, cst.Call):
        if nodes.argument(call, "workers") and nodes.last_name(call) in ("submit", "map", "compute", "persist"):
            rewrite = Rewrite(request.source)
            rewrite.swap(call, nodes.with_arguments(call, allow_other_workers="True"))
            yield rewrite.edit("let other workers take the tasks too", call)


def limit_native_threads(request: Request) -> Iterator[Edit]:
    """At the top of the script, since the libraries read these variables when they are loaded."""
    script = request.sources[0]
    rewrite, count = Rewrite(script), f'"{request.value}"'
    for assign in script.find(cst.Assign):
        if any(nodes.literal(text) in _THREAD_VARIABLES for text in nodes.find(assign.targets[0], cst.SimpleString)):
            statement = script.statement_of(assign)
            if statement in script.module.body and nodes.only_statement(statement):
                rewrite.replace(statement, [])
            else:
                rewrite.swap(assign.value, count)
    first = imports.first_code(script.module)[0]
    lines = ["import os", "", "# The workers fill the cores already. This must come before NumPy is imported."]
    lines += [f'os.environ["{name}"] = {count}' for name in (*_THREAD_VARIABLES, request.remedy.setting) if name]
    rewrite.before(first, "\n".join(lines))
    for statement in script.module.body:
        if nodes.code(statement).strip() == "import os":
            rewrite.replace(statement, [])
    yield rewrite.edit(f"set the threads of each worker's math library to {request.value}", first)


def limit_threads_in_code(request: Request) -> Iterator[Edit]:
    """The remedy names a keyword, a function that sets the number, or the key of a dict."""
    source, name, count = request.source, request.remedy.setting, str(request.value)
    for call in _named_calls(request)[:1]:
        rewrite = Rewrite(source)
        settings.set_argument(source, rewrite, call, name, 0 if nodes.last_name(call) == name else None, count)
        yield rewrite.edit(f"set `{name}` to {count} inside the workers", call)
    for entry in source.at(request.line, cst.DictElement):
        if nodes.literal(entry.key) == name:
            rewrite = Rewrite(source)
            rewrite.swap(entry.value, count)
            yield rewrite.edit(f"set `{name}` to {count} inside the workers", entry)


def swap_decorator(request: Request) -> Iterator[Edit]:
    code = request.remedy.text.removeprefix("@")
    for decorator in request.source.find(cst.Decorator):
        if request.source.line(decorator) == request.line:
            rewrite = Rewrite(request.source)
            rewrite.swap(decorator.decorator, code)
            yield rewrite.edit(f"compile it with `@{code}`", decorator)


def set_option(request: Request) -> Iterator[Edit]:
    """The remedy names the call, the keyword and the value."""
    remedy = request.remedy
    for call in _named_calls(request)[:1]:
        if remedy.action == "keep-workers-alive":
            values = ["True"]
        elif remedy.text and not remedy.text.isdecimal():
            values = [remedy.text]
        else:
            values = [str(each) for each in settings.with_neighbours(int(remedy.text or request.value), 2)]
        rivals = [name for name in RIVAL_OPTIONS if remedy.setting == "npartitions" and nodes.argument(call, name)]
        position = settings.CHUNKS_BY_POSITION.get(nodes.last_name(call)) if remedy.setting == "chunks" else None
        for value in values:
            rewrite = Rewrite(request.source)
            if rivals:
                rewrite.swap(call, nodes.with_arguments(call, **dict.fromkeys(rivals), npartitions=value))
            else:
                settings.set_argument(request.source, rewrite, call, remedy.setting, position, value)
            yield rewrite.edit(f"set `{remedy.setting}={value}`", call)


def schedule_in_threads(request: Request) -> Iterator[Edit]:
    """The setting may stand anywhere, and is not the line that was seen to compute."""
    for call in request.source.find(cst.Call):
        given = nodes.argument(call, "scheduler")
        if given and nodes.literal(given) in _ONE_THREAD:
            rewrite = Rewrite(request.source)
            rewrite.swap(given, '"threads"')
            yield rewrite.edit('set `scheduler="threads"`', call)


def keep_alive(request: Request) -> Iterator[Edit]:
    for call in request.source.calls("WorkerPool")[:1] if request.remedy.api == "WorkerPool" else ():
        rewrite = Rewrite(request.source)
        rewrite.swap(call, nodes.with_arguments(call, keep_alive="True"))
        yield rewrite.edit("set `keep_alive=True`", call)


def append_call(request: Request) -> Iterator[Edit]:
    """To the call that the remedy names, or else to its variable."""
    remedy, rewrite = request.remedy, Rewrite(request.source)
    calls, statement = _named_calls(request) if remedy.api else [], request.source.statement_at(request.line)
    if calls:
        rewrite.swap(calls[0], nodes.code(calls[0]) + remedy.text)
        yield rewrite.edit(f"add `{remedy.text}`", calls[0])
    elif statement and remedy.subject:
        rewrite.after(statement, f"{remedy.subject} = {remedy.subject}{remedy.text}")
        yield rewrite.edit(f"add `{remedy.subject}{remedy.text}`", statement)


def drop_option(request: Request) -> Iterator[Edit]:
    for call in _named_calls(request)[:1]:
        rewrite = Rewrite(request.source)
        rewrite.swap(call, nodes.with_arguments(call, **{request.remedy.setting: None}))
        yield rewrite.edit(f"leave out `{request.remedy.setting}=`", call)


def drop_call(request: Request) -> Iterator[Edit]:
    for call in _named_calls(request)[:1]:
        if kept := nodes.receiver(call):
            rewrite, statement = Rewrite(request.source), request.source.statement_of(call)
            if nodes.assignment(statement) == (nodes.code(kept), call):
                rewrite.replace(statement, [])
            else:
                rewrite.swap(call, kept.with_changes(lpar=[*call.lpar, *kept.lpar], rpar=[*kept.rpar, *call.rpar]))
            yield rewrite.edit(f"leave out `{nodes.last_name(call)}`", call)


def one_partition(request: Request) -> Iterator[Edit]:
    """A table of one partition is sent to the other's partitions, and neither is shuffled."""
    for call in _named_calls(request)[:1]:
        holder = nodes.receiver(call)
        is_method = holder and not request.source.imported_name(holder)
        tables = [holder, *nodes.positional(call)] if is_method else list(nodes.positional(call))
        side = int(request.remedy.setting == "right")
        if table := tables[side] if side < len(tables) else nodes.argument(call, request.remedy.setting):
            rewrite = Rewrite(request.source)
            rewrite.swap(table, f"{nodes.operand(table)}.repartition(npartitions=1)")
            yield rewrite.edit(f"make `{nodes.code(table)}` one partition", call)


def _named_calls(request: Request) -> list[cst.Call]:
    name = request.remedy.api.rpartition(".")[2]
    return [call for call in request.source.at(request.line, cst.Call) if nodes.last_name(call) == name]
