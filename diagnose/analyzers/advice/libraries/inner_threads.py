"""Advice on the threads that a library starts inside each worker."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import task_in_words
from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.words import counted

_MATH_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_NUMBA_SETTING = "NUMBA_NUM_THREADS"
_OPTIONS = ("n_jobs", "nthread", "nthreads", "n_threads", "num_threads", "thread_count")
_SETTERS = ("set_num_threads", "setNumThreads")
# Without this option these count the cores themselves, whatever the environment says. By the start of their name.
_TAKE_ALL_CORES = {"LGBM": "n_jobs", "CatBoost": "thread_count"}


class Option(NamedTuple):
    """A number of threads in the user's code."""

    statement: Statement
    owner: str
    """The call that it is for; empty for an entry of a dict."""
    name: str
    value: ast.expr | None
    """None where it is left to the library."""
    call: ast.Call | None


def limit_threads(view: View, remedy: Remedy) -> Advice | None:
    """The finding's advice stands, unless the library would not obey the usual variables."""
    return limit_by_option(view, remedy) or _limit_numba(view, remedy) or _limit_in_task(view, remedy)


def limit_by_option(view: View, remedy: Remedy) -> Advice | None:
    wanted = int(remedy.value or 1)
    options = (each for each in _options_in_tasks(view, remedy) if _may_exceed(each, wanted))
    option = next(options, None)
    if option is None:
        return None
    statement = option.statement
    if option.value:
        code = statement.with_replaced(option.value, str(wanted))
        why = f"`{option.name}` asks for more threads or processes inside each worker."
    elif option.call:
        code = Call(statement.excerpt, statement.node, option.call).with_keyword(option.name, wanted)
        why = f"`{option.owner}` starts a thread for each core in every worker, unless it is given `{option.name}`."
    prose = f"{why} The workers fill the cores already, so set it to {wanted}:"
    remedy = replace(remedy, place=statement.place, api=option.owner, setting=option.name, value=wanted)
    return Advice(prose, [code], replace(remedy, action="limit-threads-in-code"), statement.place)


def _may_exceed(option: Option, wanted: int) -> bool:
    """Zero and less stand for all cores."""
    given = option.statement.constant(option.value)
    return not (type(given) is int and 0 < given <= wanted) and not _is_none(option.value)


def _is_none(value: ast.expr | None) -> bool:
    return isinstance(value, ast.Constant) and value.value is None


def _options_in_tasks(view: View, remedy: Remedy) -> Iterator[Option]:
    """At the line where the tasks spend their time, and in what the line that hands them out passes to them."""
    in_tasks = {(line.file, line.line) for line in seconds_by_line(view, view.run.workers, "compute", "cpu_wait")}
    for place in (remedy.place, view.main_place):
        if place and (statement := statement_at(view.run, place)):
            handout = handout_at(view, place)
            is_passed = bool(handout) or (place.file, place.line) in in_tasks
            yield from _options_behind(statement, handout.call.node if handout else statement.node, is_passed, set())


def _options_behind(statement: Statement, node: ast.AST, is_passed: bool, seen: set[ast.AST]) -> Iterator[Option]:
    """`is_passed`: it runs in the tasks or goes to them. Else the first option met is the outer pool's."""
    if node in seen:
        return
    seen.add(node)
    if isinstance(node, ast.stmt):
        statement = statement.at(node)
    if is_passed:
        yield from _options_of(statement, node)
    if isinstance(node, ast.Name) and (definition := statement.definition(node.id)):
        yield from _options_behind(definition, definition.node, is_passed, seen)
    is_passed = is_passed or any(_options_of(statement, node))
    for child in ast.iter_child_nodes(node):
        # Of a block, only a function's body belongs to the name that it defines.
        if not isinstance(child, ast.stmt) or isinstance(node, ast.FunctionDef) or statement.function in seen:
            yield from _options_behind(statement, child, is_passed, seen)


def _options_of(statement: Statement, node: ast.AST) -> Iterator[Option]:
    match node:
        case ast.Dict(keys=keys, values=values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant) and key.value in _OPTIONS:
                    yield Option(statement, "", str(key.value), value, None)
        case ast.Call(args=[value]) if called_name(node) in _SETTERS:
            yield Option(statement, called_name(node), called_name(node), value, node)
        case ast.Call(keywords=keywords):
            owner = called_name(node)
            given = [Option(statement, owner, each.arg, each.value, node) for each in keywords if each.arg in _OPTIONS]
            yield from given
            if not given and all(each.arg for each in keywords):
                unset = (name for start, name in _TAKE_ALL_CORES.items() if owner.startswith(start))
                yield from (Option(statement, owner, name, None, node) for name in unset)


def _limit_numba(view: View, remedy: Remedy) -> Advice | None:
    processes = [view.run.processes[worker.process] for worker in view.run.workers]
    if not any("numba" in each.libraries and _NUMBA_SETTING not in each.thread_settings for each in processes):
        return None
    wanted = int(remedy.value or 1)
    prose = f"Allow each worker {counted(wanted, 'thread')}. Set this before the script starts:"
    code = " ".join(f"{name}={wanted}" for name in (_NUMBA_SETTING, *_MATH_SETTINGS))
    return Advice(prose, [f"export {code}"], replace(remedy, setting=_NUMBA_SETTING))


def _limit_in_task(view: View, remedy: Remedy) -> Advice | None:
    settings = [view.run.processes[worker.process].thread_settings for worker in view.run.workers]
    wanted = str(int(remedy.value or 1))
    given = {name: each[name] for each in settings for name in _MATH_SETTINGS if name in each}
    if not given or set(given.values()) != {wanted}:
        return None
    prose = (
        f"`{min(given)}={wanted}` is set, but the math library does not obey: it was loaded before, or reads another "
        f"setting. Limit it inside {task_in_words(remedy.place)} with the package `threadpoolctl`:"
    )
    code = ["from threadpoolctl import threadpool_limits", f"threadpool_limits({wanted})"]
    return Advice(prose, code, replace(remedy, action="limit-threads-in-task"))
