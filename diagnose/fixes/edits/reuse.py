"""Start workers once, and start them quickly."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import effects, nodes, pools
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite, statements
from diagnose.fixes.syntax.source import Source

_CLOSERS = ("close", "join", "terminate", "shutdown")
_KEPT_POOL = '''
@{functools}.cache
def {name}(make, *args, **kwargs):
    """Starts the workers at the first call, and keeps them until the program ends."""
    pool = make(*args, **kwargs)
    {atexit}.register(pool.{end})
    return pool
'''


def hoist_pool(request: Request) -> Iterator[Edit]:
    source = request.source
    for maker in _reusable(request)[:1]:
        statement = source.statement_of(maker)
        loop = _outermost_loop(request, maker, statement)
        assigned = nodes.assignment(statement)
        if loop is None:
            continue
        rewrite = Rewrite(source)
        if isinstance(statement, cst.With) and all(item.item in pools.makers(source) for item in statement.items):
            opening: cst.With = statement
            rewrite.dedent(statement)
        elif assigned and assigned[1] is maker:
            opening = cst.ensure_type(statements(f"with {nodes.code(maker)} as {assigned[0]}: pass")[0], cst.With)
            for each in [statement, *_closers(source, statement, assigned[0])]:
                rewrite.replace(each, [])
        else:
            continue
        rewrite.enclose(loop, opening)
        yield rewrite.edit("start the workers once, before the loop", maker)


def keep_pool(request: Request) -> Iterator[Edit]:
    """For a function that makes a pool at each call."""
    source = request.source
    for maker in _reusable(request)[:1]:
        made, statement = pools.kind(source, maker), source.statement_of(maker)
        has_setup = nodes.argument(maker, "initializer", 1) or isinstance(source.function_of(maker), cst.Module)
        if made not in pools.POOLS or has_setup or _outermost_loop(request, maker, statement):
            continue
        tasks = effects.reached_from(request.sources, pools.task_names(source, maker))
        functions = [(each, function) for each in request.sources for function in each.find(cst.FunctionDef)]
        loops = [each for each in source.find(cst.For) if isinstance(source.function_of(each), cst.Module)]
        if effects.globals_read(tasks) & (effects.changed_globals(functions) | effects.may_change(source, *loops)):
            continue
        rewrite, name = Rewrite(source), source.fresh("kept_pool")
        call = f"{name}({', '.join([nodes.code(maker.func), *map(nodes.argument_code, maker.args)])})"
        assigned = nodes.assignment(statement)
        if isinstance(statement, cst.With) and len(statement.items) == 1 and statement.items[0].asname:
            rewrite.before(statement, f"{nodes.code(statement.items[0].asname.name)} = {call}")
            rewrite.dedent(statement)
        elif assigned and assigned[1] is maker:
            rewrite.swap(maker, call)
            for each in _closers(source, statement, assigned[0]):
                rewrite.replace(each, [])
        else:
            continue
        modules = {each: rewrite.module(each) for each in ("functools", "atexit")}
        end = "shutdown" if made in pools.EXECUTORS else "terminate"
        rewrite.define(_KEPT_POOL.format(name=name, end=end, **modules), maker)
        yield rewrite.edit("start the workers once, and keep them for later calls", maker)


def _reusable(request: Request) -> list[cst.Call]:
    """Closing a pool also waits for its tasks, so each must be waited for in another way."""
    source = request.source
    found = [maker for maker in pools.makers_at(source, request.line) if pools.kind(source, maker) != "Parallel"]
    return [maker for maker in found if all(_is_awaited(source, call) for call in pools.users_of(source, maker))]


def _is_awaited(source: Source, call: cst.Call) -> bool:
    name = nodes.last_name(call)
    if name in ("submit", "apply_async", "map_async", "starmap_async"):
        return bool(nodes.calls(source.function_of(call), "result", "get", "gather", "wait"))
    is_lazy = name.startswith("imap") or pools.kind(source, pools.maker_of(source, call)) in pools.EXECUTORS
    return not (is_lazy and isinstance(source.parent(call), cst.Expr))


def _outermost_loop(request: Request, maker: cst.Call, statement: Statement) -> Statement | None:
    """Of those in which nothing changes that the workers get at their start. A fork gives them all globals."""
    source, found = request.source, None
    made = [item.item for item in statement.items] if isinstance(statement, cst.With) else [maker]
    own = effects.binds(source, *statement.items) if isinstance(statement, cst.With) else []
    needed = effects.reads(source, *made) - set(own)
    inherited = effects.globals_read(effects.reached_from(request.sources, pools.task_names(source, maker)))
    for loop in source.loops_around(statement):
        called = effects.reached_from(request.sources, map(nodes.last_name, nodes.find(loop, cst.Call)))
        changed = effects.may_change(source, loop) | effects.changed_globals(called)
        if not isinstance(loop, Statement) or changed & (needed | inherited):
            break
        found = loop
    return found


def _closers(source: Source, statement: Statement, pool: str) -> list[Statement]:
    calls = [call for call in nodes.calls(source.parent(statement), *_CLOSERS) if nodes.root_name(call) == pool]
    return [source.statement_of(call) for call in calls if nodes.only_statement(source.statement_of(call))]


def move_below_guard(request: Request) -> Iterator[Edit]:
    """Takes along the later top-level statements that need it. No task may."""
    source, statement = request.source, request.source.statement_at(request.line)
    guards = [each for each in source.module.body if isinstance(each, cst.If) and "__main__" in nodes.code(each.test)]
    if statement is None or len(guards) != 1 or not isinstance(guards[0].body, cst.IndentedBlock):
        return
    body = list(source.module.body)
    moved: list[Statement] = []
    names: set[str] = set()
    for each in body[body.index(source.top_level(statement)) : body.index(guards[0])]:
        is_definition = isinstance(each, cst.FunctionDef | cst.ClassDef)
        if not is_definition and (source.is_within(statement, each) or names & effects.reads(source, each)):
            moved.append(each)
            imported = [alias.evaluated_alias or alias.evaluated_name for alias in nodes.find(each, cst.ImportAlias)]
            names |= {*effects.binds(source, each), *effects.mutates(source, each)}
            names |= {name.partition(".")[0] for name in imported}
    tasks = {name for maker in pools.makers(source) for name in pools.task_names(source, maker)}
    if not names or not tasks or names & effects.globals_read(effects.reached_from([source], tasks)):
        return
    rewrite = Rewrite(source)
    for each in moved:
        rewrite.swap(each, cst.RemoveFromParent())
    comments = [[line for line in each.leading_lines if line.comment] for each in moved]
    block = [each.with_changes(leading_lines=own) for each, own in zip(moved, comments, strict=True)]
    rewrite.swap(guards[0].body, guards[0].body.with_changes(body=[*block, *guards[0].body.body]))
    yield rewrite.edit("move it below the guard, so that no worker runs it again", statement)
