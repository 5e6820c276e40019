"""Threads or processes, and how many."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.edits.batching import batch_setting
from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import effects, lifting, nodes, pools, settings
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

_TO_PROCESSES = {"ThreadPoolExecutor": "concurrent.futures.ProcessPoolExecutor", "ThreadPool": "multiprocessing.Pool"}
_TO_THREADS = {
    "ProcessPoolExecutor": "concurrent.futures.ThreadPoolExecutor",
    "Pool": "multiprocessing.pool.ThreadPool",
}
_MANY_TASKS_PER_CORE = 500  # Sending so many to processes one by one costs a tenth of a second.
_CHUNKS_PER_CORE = 16
_STATE_OF_A_PROCESS = ("random.", "numpy.random.", "os.chdir", "os.getpid", "signal.", "matplotlib.pyplot.")
_OWN_GENERATORS = ("Random", "default_rng", "RandomState", "Generator", "SeedSequence")


def use_processes(request: Request) -> Iterator[Edit]:
    source, makers = request.source, _makers(request)
    for maker in makers:
        if not _tasks_share_state(request, pools.task_names(source, maker)):
            rewrite = Rewrite(source)
            _move_to_processes(request, rewrite, maker)
            if pools.kind(source, maker) not in _TO_PROCESSES or _adapt_tasks(request, rewrite, maker):
                yield rewrite.edit("use processes in place of threads", maker)
    if not makers and (computes := _computes(request)) and not _tasks_share_state(request, _passed_functions(source)):
        rewrite = Rewrite(source)
        given = [call for call in source.calls("set", "compute") if nodes.argument(call, "scheduler")]
        for call in given or computes:
            rewrite.swap(call, nodes.with_arguments(call, scheduler='"processes"'))
        yield rewrite.edit("use processes in place of threads", (given or computes)[0])


def _move_to_processes(request: Request, rewrite: Rewrite, maker: cst.Call) -> None:
    source, made = request.source, pools.kind(request.source, maker)
    if made == "Parallel":
        rewrite.swap(maker, nodes.with_arguments(maker, prefer=None, backend=None))
        for call in source.calls("parallel_backend", "parallel_config"):
            if settings.known_argument(source, call, "backend", 0) == "threading":
                settings.set_argument(source, rewrite, call, "backend", 0, '"loky"')
    elif made in pools.CLUSTERS:
        layout = {"n_workers": str(request.value), "threads_per_worker": "1", "processes": None}
        rewrite.swap(maker, nodes.with_arguments(maker, **layout))
    elif made in _TO_PROCESSES:
        keyword, position = pools.size_setting(source, maker)
        size = settings.known_argument(source, maker, keyword, position)
        new = nodes.with_arguments(maker, thread_name_prefix=None)
        if isinstance(size, int) and size > request.cores:
            new = new.with_changes(args=[arg for arg in new.args if arg.keyword and arg.keyword.value != keyword])
        rewrite.swap(maker, new.with_changes(func=_other_class(source, rewrite, maker, _TO_PROCESSES[made])))


def _adapt_tasks(request: Request, rewrite: Rewrite, maker: cst.Call) -> bool:
    """Tasks for a process are pickled, each at a cost. Returns whether all of them can be."""
    source = request.source
    are_many = request.tasks > _MANY_TASKS_PER_CORE * request.cores
    for call in pools.users_of(source, maker):
        new = call
        for task in nodes.positional(call)[:1]:
            if closure := lifting.closure_of(source, task):
                if not (lifted := lifting.lift(source, rewrite, task, closure)):
                    return False
                new = new.with_changes(
                    args=[call.args[0].with_changes(value=cst.parse_expression(lifted)), *call.args[1:]]
                )
        if are_many and (setting := batch_setting(source, call)) and not nodes.argument(call, *setting):
            chunk = request.tasks // (_CHUNKS_PER_CORE * request.cores)
            new = nodes.with_arguments(new, **{setting[0]: nodes.number(chunk)})
        if new is not call:
            rewrite.swap(call, new)
    return True


def use_threads(request: Request) -> Iterator[Edit]:
    """Threads copy nothing. They pay where the tasks release the GIL, which the trial finds out."""
    source, makers = request.source, _makers(request)
    for maker in makers:
        rewrite = Rewrite(source)
        if _move_to_threads(request, rewrite, maker, maker):
            yield rewrite.edit("use threads in place of processes", maker)
    for call in source.calls("set", "compute") if not makers else ():
        uses_processes = settings.known_argument(source, call, "scheduler") in ("processes", "multiprocessing")
        if uses_processes and not _tasks_need_a_process(request, _passed_functions(source)):
            rewrite = Rewrite(source)
            settings.set_argument(source, rewrite, call, "scheduler", None, '"threads"')
            yield rewrite.edit("use threads in place of processes", call)


def _move_to_threads(request: Request, rewrite: Rewrite, maker: cst.Call, new: cst.Call) -> bool:
    source, made = request.source, pools.kind(request.source, maker)
    if _tasks_need_a_process(request, pools.task_names(source, maker)):
        return False
    if made == "Parallel":
        rewrite.swap(maker, nodes.with_arguments(new, prefer='"threads"', backend=None))
        return True
    if made not in _TO_THREADS or nodes.argument(maker, "initializer", 1):
        return False
    new = nodes.with_arguments(new, mp_context=None, maxtasksperchild=None, max_tasks_per_child=None)
    rewrite.swap(maker, new.with_changes(func=_other_class(source, rewrite, maker, _TO_THREADS[made])))
    return True


def add_threads(request: Request) -> Iterator[Edit]:
    source = request.source
    for maker in _makers(request)[:1]:
        keyword, position = pools.size_setting(source, maker)
        if pools.kind(source, maker) in pools.CLUSTERS:
            keyword = "threads_per_worker"
        for count in (request.value, 2 * request.value):
            rewrite = Rewrite(source)
            given = nodes.argument(maker, keyword, position)
            sized = nodes.with_arguments(maker, **{keyword: str(count)})
            if given:
                sized = cst.ensure_type(cst.parse_expression(nodes.code(maker, {given: str(count)})), cst.Call)
            if _move_to_threads(request, rewrite, maker, sized):
                yield rewrite.edit(f"let {count} threads wait at once", maker)
            else:
                yield _resized(source, maker, keyword, position, count)


def resize(request: Request) -> Iterator[Edit]:
    for maker in _makers(request)[:1]:
        counts = settings.with_neighbours(request.value, 2)
        for count in [each for each in counts if 1 < each <= request.cores] or counts[:1]:
            yield _resized(request.source, maker, *pools.size_setting(request.source, maker), count)


def _resized(source: Source, maker: cst.Call, keyword: str, position: int | None, count: int) -> Edit:
    rewrite = Rewrite(source)
    settings.set_argument(source, rewrite, maker, keyword, position, str(count))
    return rewrite.edit(f"set `{keyword}={count}`", maker)


def _makers(request: Request) -> list[cst.Call]:
    """Those whose settings stand in the source. A `Client` of a cluster has none of its own."""
    source = request.source
    found = pools.makers_at(source, request.line)
    clusters = [each for each in pools.makers(source) if pools.kind(source, each) in pools.CLUSTERS]
    if _computes(request) or set(found) & set(clusters):
        found = [each for each in clusters if pools.kind(source, each) == "LocalCluster"] or clusters
        found = [each for each in found if not nodes.argument(each, "address", 0)]
    return [maker for maker in found if not nodes.has_stars(maker)]


def _computes(request: Request) -> list[cst.Call]:
    return [call for call in request.source.at(request.line, cst.Call) if nodes.last_name(call) == "compute"]


def _passed_functions(source: Source) -> set[str]:
    """What may be a Dask task: every function that is an argument, or has a decorator."""
    decorated = {function.name.value for function in source.find(cst.FunctionDef) if function.decorators}
    return decorated | {nodes.last_name(arg.value) for arg in source.find(cst.Arg) if nodes.is_dotted_name(arg.value)}


def _other_class(source: Source, rewrite: Rewrite, maker: cst.Call, dotted: str) -> cst.BaseExpression:
    module, _, name = dotted.rpartition(".")
    holder = nodes.receiver(maker)
    if holder and source.imported_name(holder) == module:
        return cst.parse_expression(f"{nodes.code(holder)}.{name}")
    return cst.Name(rewrite.from_import(module, name, maker.func))


def _tasks_share_state(request: Request, tasks: set[str]) -> bool:
    """Whether they leave results in objects that other code reads. In a process they would change a copy."""
    functions = effects.reached_from(request.sources, tasks)
    inside = {name for _, function in functions for name in nodes.find(function, cst.Name)}
    read_outside = effects.reads(request.source, *(n for n in request.source.find(cst.Name) if n not in inside))
    return bool(effects.changed_arguments(functions, tasks) or effects.changed_globals(functions) & read_outside)


def _tasks_need_a_process(request: Request, tasks: set[str]) -> bool:
    """Whether they change what each process has for itself. Threads would get in each other's way."""
    functions = effects.reached_from(request.sources, tasks)
    called = [source.imported_name(c.func) for source, function in functions for c in nodes.find(function, cst.Call)]
    uses_state = any(name.startswith(_STATE_OF_A_PROCESS) and not name.endswith(_OWN_GENERATORS) for name in called)
    return bool(uses_state or effects.changed_arguments(functions, tasks) or effects.changed_globals(functions))
