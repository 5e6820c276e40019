"""Advice on the time that goes to starting workers."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import INDENT, Advice, Writer
from diagnose.analyzers.advice.crossing import stale_globals
from diagnose.analyzers.advice.expressions import started_by_hand
from diagnose.analyzers.advice.handout import Start, start_of
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.source.excerpt import Node
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import quoted_names


def _reuse_workers(view: View, remedy: Remedy) -> Advice | None:
    start = start_of(view, remedy.place)
    if not start:
        return _in_place_of_processes(view, remedy)
    if start.starter.given_pool:
        return _give_pool(view, remedy, start)
    statement = start.statement
    is_called_at_once = any(call.node.func is start.call.node for call in statement.calls)
    name = "parallel" if is_called_at_once else statement.target or "workers"
    use = [f"{2 * INDENT}{start.call.replaced_by(name)}"] * is_called_at_once
    header = f"with {statement.text_of(start.call.node)} as {name}:"
    remedy = replace(remedy, subject=name)
    if statement.loops:
        loop = statement.loops[-1]
        prose = f"Start `{name}` once, above the loop at {short(loop.place)}, and use it in every pass"
        if needed := names_in(start.call.node) & (names_in(loop.node, ast.Store) | filled_by(loop.node)):
            prose += f". `{min(needed)}` changes in the loop, so pass it with the tasks and not here"
            header = f"with {_without(start.call, needed)} as {name}:"
        else:
            prose += _what_workers_miss(view, loop)
        return Advice(f"{prose}:", [header, f"{INDENT}{loop.text}", *use], remedy)
    function = statement.place.function
    if not (statement.has_context and function.isidentifier()):
        return None
    prose = f"Start `{name}` once, around the loop that calls `{function}`, and pass it in as an argument"
    return Advice(f"{prose}{_what_workers_miss(view, None)}:", [header], remedy)


def _give_pool(view: View, remedy: Remedy, start: Start) -> Advice:
    loops, keyword = start.statement.loops, start.starter.given_pool
    where = f"above the loop at {short(loops[-1].place)}" if loops else "before the first call"
    prose = f"Each `{start.call.name}()` starts processes of its own. Start them once, {where}, and pass them to each:"
    starting = advise(view.engine, prose, replace(remedy, action="start-pool", value=view.peak_lanes))
    return Advice(starting, [start.call.with_keyword(keyword, "pool")])


def _what_workers_miss(view: View, loop: Statement | None) -> str:
    listed = quoted_names(stale_globals(view, loop))
    return listed and f". The workers would then miss what the loop does to {listed}, so pass that with each task"


def _without(start: Call, names: set[str]) -> str:
    """The call that starts the workers, less the keywords that use `names`. An initializer goes with its arguments."""
    dropped = {each.arg for each in start.node.keywords if names_in(each) & names}
    dropped |= {"initializer"} if "initargs" in dropped else set()
    kept: list[Node] = [*start.node.args, *(each for each in start.node.keywords if each.arg not in dropped)]
    return f"{start.callee}({', '.join(map(start.text_of, kept))})"


def _in_place_of_processes(view: View, remedy: Remedy) -> Advice | None:
    """The user starts each process by hand, with a `target`."""
    statement = statement_at(view.run, remedy.place)
    started = statement and started_by_hand(statement, "Process")
    if not started or "replace-processes" not in view.engine.code:
        return None
    target, call, _ = started
    prose = (
        f"Let a pool run `{target}`: it starts its workers only once. It cannot pass on a queue, pipe or lock, "
        f"so drop any such argument and let `{target}` return its result."
    )
    return Advice(prose, view.engine.code["replace-processes"].format(call=call).splitlines())


def _keep_workers(view: View, remedy: Remedy) -> Advice | None:
    start = start_of(view, remedy.place)
    if not (start and start.call.argument(start.starter.recycle)):
        return None
    keyword = start.starter.recycle
    prose = f"`{keyword}` replaces each worker after a few tasks. Drop it, or raise it if the tasks leak memory:"
    return Advice(prose, [start.call.without_keyword(keyword)], replace(remedy, setting=keyword))


def _guard_top_level(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    if not statement:
        return None
    name = statement.target
    if name and (user := _task_that_reads(view, statement, name)):
        prose = (
            f"`{user}` needs `{name}`, so each worker builds it anew. Build it once below "
            '`if __name__ == "__main__":`, and hand it to the workers when they start (`initializer=`).'
        )
        return Advice(prose, remedy=replace(remedy, action="build-once", subject=name))
    what = f"`{name}`" if name else "this line"
    prose = f"If the tasks do not need {what}, move it below the guard, which only the main process runs:"
    outermost = (statement.enclosing or [statement])[-1]
    code = ['if __name__ == "__main__":', f"{INDENT}{outermost.text}"]
    return Advice(prose, code, replace(remedy, subject=name))


def _task_that_reads(view: View, statement: Statement, name: str) -> str | None:
    stacks = {sample.stack for worker in view.run.workers for sample in worker.samples if sample.state != "startup"}
    for function in sorted({place.function for stack in stacks for place in view.stack(stack) if place.user}):
        definition = statement.definition(function)
        if definition and name in names_in(definition.node) - names_in(definition.node, ast.Store):
            return function
    return None


WRITERS: dict[str, Writer] = {
    "reuse-workers": _reuse_workers,
    "keep-workers": _keep_workers,
    "guard-top-level": _guard_top_level,
}
