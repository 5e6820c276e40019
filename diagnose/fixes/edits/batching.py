"""More items in each task, or fewer."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import collecting, nodes, pools, settings
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

_STEP = 4  # The time changes slowly with the size of a batch, so closer neighbours could not be told apart.
_FOR_ONE_TASK = ("key", "dask_key_name", "batch_size", "nout", "function", "batch")
_RUN_BATCH = """
def {name}(function, batch{options}):
    return [function(*arguments{options}) for arguments in batch]
"""
_IN_BATCHES = '''
def {name}(rows, size):
    """Each task gets `size` rows of arguments, since a task for each costs more than its work."""
    rows = list(rows)
    return [rows[start : start + size] for start in range(0, len(rows), size)]
'''


def set_batch_size(request: Request) -> Iterator[Edit]:
    yield from resize_batches(request, settings.with_neighbours(request.value, _STEP, least=2))


def set_smaller_batches(request: Request) -> Iterator[Edit]:
    is_size = request.remedy.action == "smaller-chunks"
    yield from resize_batches(request, [request.value if is_size else 1])


def batch_setting(source: Source, call: cst.Call) -> tuple[str, int | None] | None:
    """The keyword and position of the call's batch size, if it has one."""
    name, made = nodes.last_name(call), pools.kind(source, pools.maker_of(source, call))
    if name == "Parallel":
        return "batch_size", None
    if name == "process_map":
        return "chunksize", None
    if name not in pools.MAPS or not nodes.receiver(call) or made in pools.CLUSTERS or nodes.has_stars(call):
        return None
    return "chunksize", (None if made in pools.EXECUTORS else 2)


def resize_batches(request: Request, sizes: list[int]) -> Iterator[Edit]:
    source = request.source
    makers = [each for each in pools.makers_at(source, request.line) if pools.kind(source, each) == "Parallel"]
    for call in [*makers, *source.at(request.line, cst.Call)]:
        setting = batch_setting(source, call)
        if setting is None or pools.kind(source, pools.maker_of(source, call)) == "ThreadPoolExecutor":
            continue
        if request.remedy.api.startswith("WorkerPool"):
            setting = "chunk_size", None
        for size in sizes:
            rewrite = Rewrite(source)
            settings.set_argument(source, rewrite, call, *setting, nodes.number(size))
            yield rewrite.edit(f"set `{setting[0]}={nodes.number(size)}`", call)
        return


def map_in_batches(request: Request) -> Iterator[Edit]:
    """From `submit` or `apply_async` for each item to one `map`, which can send them in chunks."""
    source = request.source
    for call in source.at(request.line, cst.Call):
        pool, given = nodes.receiver(call), nodes.positional(call)
        made = pools.kind(source, pools.maker_of(source, call))
        if nodes.last_name(call) not in ("submit", "apply_async") or made not in ("Pool", "ProcessPoolExecutor"):
            continue
        found = collecting.list_of(source, call)
        waits = found and collecting.waits_for(source, found)
        if not (pool and given and found and waits) or found.depends_on_item(pool, given[0]):
            continue
        if rows := _map_call(call, found):
            for size in settings.with_neighbours(request.value, _STEP, least=2):
                rewrite = Rewrite(source)
                found.replace(rewrite, f"{nodes.code(pool)}.{rows}, chunksize={nodes.number(size)})", "results")
                waits.take_results(rewrite)
                yield rewrite.edit(f"send the items through one `map` with `chunksize={nodes.number(size)}`", call)


def map_with_keys(request: Request) -> Iterator[Edit]:
    """The same for `{executor.submit(f, x): x for x in items}`, whose items are then gone through twice."""
    source = request.source
    for table in source.at(request.line, cst.DictComp):
        call, found = table.key, collecting.table_of(source, table)
        if not (found and isinstance(call, cst.Call) and (pool := nodes.receiver(call)) and nodes.positional(call)):
            continue
        if pools.kind(source, pools.maker_of(source, call)) != "ProcessPoolExecutor":
            continue
        lookups = [each for use in found.uses if isinstance(each := source.parent(use), cst.Subscript)]
        waits = collecting.waits_for(source, found, lookups)
        rows = _map_call(call, found)
        if not (waits and rows) or found.depends_on_item(pool, call.args[0].value):
            continue
        for size in settings.with_neighbours(request.value, _STEP, least=2):
            rewrite, key = Rewrite(source), source.fresh("key")
            results = f"{nodes.code(pool)}.{rows}, chunksize={nodes.number(size)})"
            found.replace(rewrite, f"zip({found.each(nodes.code(table.value))}, {results})", "results")
            waits.take_results(rewrite)
            rewrite.swap(waits.variables[0], f"{key}, {waits.result}")
            for lookup in lookups:
                rewrite.swap(lookup, key)
            yield rewrite.edit(f"send the items through one `map` with `chunksize={nodes.number(size)}`", call)


def _map_call(call: cst.Call, found: collecting.Collected) -> str | None:
    """Without its closing bracket."""
    function, *arguments = nodes.positional(call)
    if nodes.last_name(call) == "apply_async":
        packed = nodes.argument(call, "args", 1)
        if packed is None or len(call.args) != 2:
            return None
        return f"starmap({nodes.code(function)}, {found.each(nodes.code(packed))}"
    if not arguments or len(call.args) != len(arguments) + 1:
        return None
    if len(arguments) == 1:
        return f"map({nodes.code(function)}, {found.each(nodes.code(arguments[0]))}"
    return f"map({nodes.code(function)}, *zip(*{found.each(_row(arguments))})"


def batch_on_cluster(request: Request) -> Iterator[Edit]:
    """For tasks that are only used together: by `client.gather`, `dask.compute(*tasks)` or a delayed call."""
    source = request.source
    for call in [*source.at(request.line, cst.Call), *_made_for(source, request.line)]:
        task = _dask_task(source, call)
        found = task and (collecting.list_of(source, call) or collecting.as_list(source, call))
        wait = found and (collecting.joint_wait(source, found) or _delayed_user(source, found))
        keywords = [arg for arg in call.args if arg.keyword]
        if not (task and found and wait) or found.depends_on_item(task[1], *(arg.value for arg in keywords)):
            continue
        launch, function, arguments = task
        is_map = nodes.last_name(call) == "map"
        rows = f"zip({', '.join(map(nodes.code, arguments))})" if is_map else found.each(_row(arguments))
        run, split = source.fresh("run_batch"), source.fresh("in_batches")
        batch, result = source.fresh("batch"), source.fresh("result")
        runner = _RUN_BATCH.format(name=run, options=", **options" if keywords else "")
        given = ", ".join([nodes.code(function), batch, *map(nodes.argument_code, keywords)])
        for size in settings.with_neighbours(request.value, _STEP, least=2):
            rewrite = Rewrite(source)
            rewrite.define(runner + _IN_BATCHES.format(name=split), found.node)
            start = launch or rewrite.module("dask") + ".delayed({})("
            one = f"{start.format(run)}{given})"
            tasks = f"[{one} for {batch} in {split}({rows}, {nodes.number(size)})]"
            found.replace(rewrite, tasks)
            if pools.is_delayed(source, wait):
                joined = f"{rewrite.module('dask')}.delayed(sum)({nodes.code(found.uses[0], {found.node: tasks})}, [])"
                rewrite.swap(found.uses[0], joined)
            else:
                flat = f"[{result} for {batch} in {nodes.code(wait, {found.node: tasks})} for {result} in {batch}]"
                rewrite.swap(wait, f"tuple({flat})" if nodes.has_stars(wait) else flat)
            yield rewrite.edit(f"give each task {size:,} items", call)
        return


def _delayed_user(source: Source, found: collecting.Collected) -> cst.Call | None:
    """`delayed(sum)(tasks)`, if that is the list's only use."""
    arg = source.parent(found.uses[0]) if len(found.uses) == 1 else None
    if not isinstance(arg, cst.Arg) or arg.star:
        return None
    call = cst.ensure_type(source.parent(arg), cst.Call)
    return call if pools.is_delayed(source, call) else None


def _made_for(source: Source, line: int) -> list[cst.Call]:
    """The calls that made the lists which the line uses, at once or through one more variable."""
    used = source.at(line, cst.Name)
    names = {name.value for each in used for name in [each, *nodes.find(source.value_of(each), cst.Name)]}
    lists = [(call, collecting.list_of(source, call)) for call in source.find(cst.Call)]
    return [call for call, found in lists if found and found.name and found.name.value in names]


def _dask_task(source: Source, call: cst.Call) -> tuple[str, cst.BaseExpression, list[cst.BaseExpression]] | None:
    """How a call for another function would begin, if the line shows that; the function; its arguments."""
    given, client = nodes.positional(call), nodes.receiver(call)
    if not given or nodes.has_stars(call) or any(nodes.argument(call, each) for each in _FOR_ONE_TASK):
        return None
    if client and len(given) > 1 and pools.kind(source, pools.maker_of(source, call)) == "Client":
        return nodes.code(client) + ".submit({}, ", given[0], given[1:]
    inner = call.func
    if isinstance(inner, cst.Call) and source.imported_name(inner.func).startswith("dask") and len(inner.args) == 1:
        return nodes.code(inner.func) + "({})(", inner.args[0].value, given
    if isinstance(inner, cst.Name) and pools.is_delayed(source, call):  # As an argument, it arrives undecorated.
        return "", inner, given
    return None


def _row(arguments: list[cst.BaseExpression]) -> str:
    return f"({', '.join(map(nodes.code, arguments))}{',' * (len(arguments) == 1)})"
