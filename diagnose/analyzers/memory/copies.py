"""Data of which every worker has a copy: because it loads its own, or because a fork's pages were written to."""

from diagnose.analyzers.memory import holders
from diagnose.analyzers.memory.footprint import host_of, level, limit_of, resident, was_followed
from diagnose.analyzers.memory.story import Story, items
from diagnose.analyzers.memory.uses import uses_of_holder
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.words import counted, size
from diagnose.recording.memory import STORED_RESULTS, Holder
from diagnose.recording.model import Process

_LEAST_BYTES = 30e6  # In one worker. Any forked interpreter copies some megabytes of its own objects.
_COPIED_SHARE = 0.25  # Of what it inherited.
_COPIED_WARNING_BYTES = 150e6
# Loading once in each worker is often the right design, so it takes much to be a fault.
_LOADED_WARNING_BYTES, _LOADED_WARNING_SHARE = 500e6, 0.2
_SAME_SIZE = 0.15  # Two estimates of the same data differ by less.
_SHARE_ARRAY = 'np.save("data.npy", array)   # once\narray = np.load("data.npy", mmap_mode="r")   # in each worker'


def find_copied_pages(view: Timeline) -> Story | None:
    copied = [(process, _copied_bytes(view, process)) for process in filter(was_followed, _worker_processes(view))]
    copied = [(process, amount) for process, amount in copied if amount]
    if not copied:
        return None
    worst, most = max(copied, key=lambda pair: pair[1])
    amounts = [amount for process, amount in copied if _lives_beside(process, worst)]
    parents = [process for process in view.run.processes if process.pid == worst.parent_pid]
    known = [holder for process in (*parents, worst) for holder in holders.latest(process).values()]
    large = [holder for holder in known if holder.size >= holders.EXPLAINS * most]
    holder = max(large, key=lambda each: (each.in_objects >= holders.EXPLAINS * most, each.size), default=None)
    is_waste = sum(amounts) >= _COPIED_WARNING_BYTES
    if not (holder or is_waste):
        return None  # The objects of a large library account for this much.
    data = f"`{holder.name}`" if holder else "the data"
    evidence = [
        f"The workers were forked, so at first they shared the main process's memory. "
        f"{counted(len(amounts), 'worker')} then copied up to {size(most)} of it each, {size(sum(amounts))} in all."
    ]
    if holder and 2 * holder.in_objects < holder.size:
        evidence.append(f"The largest part of that memory is {data}, and each page that a task writes to is copied.")
        advice = f"Do not change {data} in the tasks. If you must, keep it in a `SharedMemory` block or a `np.memmap`."
    else:
        what = f"{data} holds {holder.length:,} {items(holder)}, and even" if holder and holder.length else "Even"
        evidence.append(f"{what} reading a Python object changes its reference count, which copies its page.")
        advice = (
            f"Keep {data} in a few NumPy arrays or an Arrow table, whose items have no reference counts. Call "
            "`gc.freeze()` just before you start the workers, so that the garbage collector copies nothing either."
        )
    remedy = _remedy(view, "share-arrays", holder)
    return Story("Shared data is copied into every worker", evidence, advice, remedy, sum(amounts), is_waste)


def _copied_bytes(view: Timeline, process: Process) -> float:
    """What it inherited, less what it still shares at the end. 0 if that is little, or not known."""
    shared, anonymous = level(view, process, "shared"), level(view, process, "anonymous")
    whole = resident(view, process)
    measured = ((shared > 0) & (anonymous > 0) & (whole > 0)).nonzero()[0][1:-1]  # The outer buckets are partial.
    if process.memory is None or not len(measured):
        return 0.0
    inherited, last = process.memory.inherited_bytes, measured[-1]
    files = max(whole[last] - anonymous[last], 0)
    copied = min(inherited, anonymous[last]) - max(shared[last] - min(files, _LEAST_BYTES), 0)
    return float(copied) if copied >= max(_LEAST_BYTES, _COPIED_SHARE * inherited) else 0.0


def find_loaded_again(view: Timeline) -> Story | None:
    owners: dict[tuple[str, holders.Variable], list[tuple[Process, Holder]]] = {}
    for process in _worker_processes(view):
        for name, holder in holders.latest(process).items():
            if _is_own_data(view, process, holder):
                owners.setdefault((process.host, name), []).append((process, holder))
    alike = [_alike(found) for found in owners.values()]
    copies = max(alike, key=lambda found: (len(found) - 1) * found[0][1].size, default=[])
    if len(copies) < 2:
        return None
    process, holder = copies[0]
    spare = (len(copies) - 1) * holder.size
    evidence = [
        f"Each of {counted(len(copies), 'worker')} holds its own `{holder.name}` of about {size(holder.size)}. "
        f"If they hold the same data, one shared copy would save {size(spare)}."
    ]
    if 2 * holder.in_objects < holder.size:
        advice = f"Write its arrays to a file once, and let the workers map that file:\n{_SHARE_ARRAY}"
    else:
        advice = f"Python objects cannot be shared. Turn it into NumPy arrays, which workers can map:\n{_SHARE_ARRAY}"
    host = host_of(view.run, process)
    limit = host and limit_of(host)
    is_waste = spare >= _LOADED_WARNING_BYTES or bool(limit and spare >= _LOADED_WARNING_SHARE * limit[0])
    remedy = _remedy(view, "load-once-per-host", holder)
    return Story("Every worker has its own copy of the data", evidence, advice, remedy, spare, is_waste)


def _is_own_data(view: Timeline, process: Process, holder: Holder) -> bool:
    """Lasting, of a steady size, and in pages that are this process's alone."""
    if process.memory is None or holder.function or holder.name == STORED_RESULTS or holder.size < _LEAST_BYTES:
        return False
    if process.start_method == "fork" and _is_made_by_the_script(view, holder):
        return False
    # A cache that fills up has other entries in each worker.
    alike = (each for each in process.memory.holders if holders.variable(each) == holders.variable(holder))
    is_steady = all(each.length == holder.length for each in alike if each.time > _first_result(view, process))
    own = level(view, process, "anonymous").max() - process.memory.inherited_bytes
    return is_steady and bool(own >= (1 - _SAME_SIZE) * holder.size)


def _is_made_by_the_script(view: Timeline, holder: Holder) -> bool:
    """Then a forked worker has inherited it, whatever else has made the worker grow."""
    uses = uses_of_holder(view.run, holder).by_kind
    making = [*uses.get("define", []), *uses.get("add", [])]
    return bool(making) and not any(each.function for each in making)


def _first_result(view: Timeline, process: Process) -> float:
    run = view.run
    ends = (task.end for task in view.own_tasks if run.processes[run.workers[task.worker].process] is process)
    return next(ends, 0.0)


def _alike(found: list[tuple[Process, Holder]]) -> list[tuple[Process, Holder]]:
    first, model = max(found, key=lambda pair: pair[1].size)
    return [(p, h) for p, h in found if _lives_beside(p, first) and h.size >= (1 - _SAME_SIZE) * model.size]


def _remedy(view: Timeline, action: str, holder: Holder | None) -> Remedy:
    uses = uses_of_holder(view.run, holder) if holder else None
    # A global is often set to None or left empty at the top of the script, and filled further down.
    making = uses and (
        uses.first("add") or max(uses.by_kind.get("define", []), key=lambda s: len(s.text), default=None)
    )
    place = making.place if making else next((entry.place for entry in view.pool_starts), view.main_place)
    return Remedy(action, None, place, subject=holder.name if holder else "")


def _worker_processes(view: Timeline) -> list[Process]:
    return [process for process in view.run.processes if process.role == "worker" and process.memory]


def _lives_beside(process: Process, other: Process) -> bool:
    return process.start <= (other.start + other.end) / 2 <= process.end
