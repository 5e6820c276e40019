"""Finds the calls that make workers, and those that hand them tasks."""

import libcst as cst

from diagnose.fixes.syntax import nodes
from diagnose.fixes.syntax.source import Source

EXECUTORS = ("ProcessPoolExecutor", "ThreadPoolExecutor")
POOLS = ("Pool", "ThreadPool", *EXECUTORS)
CLUSTERS = ("LocalCluster", "Client")
MAKERS = (*POOLS, *CLUSTERS, "Parallel")
MAPS = ("map", "imap", "imap_unordered", "starmap", "map_async", "starmap_async")
SUBMITS = ("submit", "apply_async", "apply")


def kind(source: Source, maker: cst.Call | None) -> str:
    """The name of its class, however that was imported."""
    if maker is None or isinstance(maker.func, cst.Call):  # `Parallel(2)(tasks)` uses one, and makes none.
        return ""
    imported = source.imported_name(maker.func)
    if imported == "multiprocessing.dummy.Pool":
        return "ThreadPool"
    return imported.rpartition(".")[2] or nodes.last_name(maker)


def makers(source: Source) -> list[cst.Call]:
    return [call for call in source.find(cst.Call) if kind(source, call) in MAKERS]


def maker_of(source: Source, call: cst.Call) -> cst.Call | None:
    """What made the pool that `call` uses. For a pool that is passed in, the file's only one."""
    pool = nodes.receiver(call) if nodes.last_name(call) in (*MAPS, *SUBMITS) else call.func
    if pool is None:
        return None
    made = source.value_of(pool)
    if isinstance(made, cst.Call):
        return made if kind(source, made) in MAKERS else None
    if not isinstance(made, cst.Name) or pool is call.func:
        return None
    # One name for several pools, each in its own `with`.
    for block in source.ancestors(call):
        for item in block.items if isinstance(block, cst.With) else ():
            if item.asname and item.asname.name.deep_equals(made) and isinstance(item.item, cst.Call):
                return item.item if kind(source, item.item) in MAKERS else None
    known = [maker for maker in makers(source) if kind(source, maker) != "LocalCluster"]
    is_parameter = any(isinstance(binding, cst.Param) for binding in source.bindings(made))
    return known[0] if is_parameter and len(known) == 1 else None


def makers_at(source: Source, line: int) -> list[cst.Call]:
    """Those that the line makes or uses."""
    found = [call if kind(source, call) in MAKERS else maker_of(source, call) for call in source.at(line, cst.Call)]
    return list(dict.fromkeys(filter(None, found)))


def users_of(source: Source, maker: cst.Call) -> list[cst.Call]:
    return [call for call in source.find(cst.Call) if maker_of(source, call) is maker]


def task_names(source: Source, maker: cst.Call) -> set[str]:
    """The names of the functions that it may be given to run."""
    given: list[cst.CSTNode] = []
    for call in users_of(source, maker):
        given += [each for first in nodes.positional(call)[:1] for each in (first, source.value_of(first))]
    # A task may be wrapped: in `partial`, `delayed` or a lambda.
    return {name.value for each in given for name in nodes.find(each, cst.Name)}


def size_setting(source: Source, maker: cst.Call) -> tuple[str, int | None]:
    """The keyword and position of its number of workers."""
    made = kind(source, maker)
    if made in CLUSTERS:
        return "n_workers", None
    return {"Parallel": "n_jobs", **dict.fromkeys(EXECUTORS, "max_workers")}.get(made, "processes"), 0


def is_delayed(source: Source, call: cst.Call) -> bool:
    function = source.value_of(call.func)
    wrappers = [function] if isinstance(function, cst.Call) else []
    defined = source.bindings(function) if isinstance(function, cst.Name) else []
    decorators = [d.decorator for each in defined if isinstance(each, cst.FunctionDef) for d in each.decorators]
    named = [each.func if isinstance(each, cst.Call) else each for each in [*wrappers, *decorators]]
    return any(source.imported_name(each) in ("dask.delayed", "dask.delayed.delayed") for each in named)
