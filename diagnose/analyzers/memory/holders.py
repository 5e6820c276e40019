"""From the surveys of a process's variables to the one that explains its memory."""

from diagnose.analyzers.memory.growth import Growth
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.memory import Holder
from diagnose.recording.model import Process

EXPLAINS = 0.3  # Of the growth. Sizes are estimates from a sample, and miss what libraries keep in C.
_FULLY_SEEN = ("", "int", "float", "str", "bytes", "float64", "int64", "tuple", "list", "dict", "ndarray", "Future")

Variable = tuple[str, str, str]


def variable(holder: Holder) -> Variable:
    return holder.file, holder.function, holder.name


def latest(process: Process) -> dict[Variable, Holder]:
    """Each variable as it was last seen."""
    return {variable(holder): holder for holder in (process.memory.holders if process.memory else [])}


def growing(growth: Growth) -> Holder | None:
    """The variable that grew about as fast as the memory, as it was last seen."""
    holders = growth.process.memory.holders if growth.process.memory else []
    rate = growth.size / max(growth.end - growth.start, 1e-9)
    shares = []
    for name, last in latest(growth.process).items():
        seen = [holder for holder in holders if variable(holder) == name and holder.time >= growth.start]
        if not seen:
            continue
        # One that was seen only once is taken to have begun empty, unless it was there before the work.
        earlier = [holder for holder in holders if variable(holder) == name and holder.time < growth.start]
        first = (earlier[-1:] or seen)[0]
        start, size = max(first.time, growth.start), first.size
        if first is last or start >= growth.end:
            start, size = growth.start, 0
        last = max(seen, key=lambda holder: holder.size)
        shares.append(((last.size - size) / max(rate * (min(last.time, growth.end) - start), 1.0), last))
    share, holder = max(shares, key=lambda pair: pair[0], default=(0.0, None))
    return holder if share >= EXPLAINS else _lengthening(growth)


def _lengthening(growth: Growth) -> Holder | None:
    """A container that gains an item with each task, of a class whose memory cannot be seen."""
    holders = growth.process.memory.holders if growth.process.memory else []
    for name, last in latest(growth.process).items():
        first = next(holder for holder in holders if variable(holder) == name)
        calls = growth.calls * (last.time - first.time) / max(growth.end - growth.start, 1e-9)
        if last.item_kind not in _FULLY_SEEN and last.length - first.length >= max(calls / 2, 2):
            return last
    return None


def is_being_filled(view: Timeline, growth: Growth) -> bool:
    """A large array takes its memory only as it is written to. Its size is then above what the process holds."""
    for holder in growth.process.memory.holders if growth.process.memory else []:
        # In a window of the run, a survey may lie before its start or after its end.
        held = growth.levels[min(max(int(holder.time / view.run.bucket_s), 0), view.n - 1)]
        if not holder.length and holder.size >= max(held, (1 - EXPLAINS) * growth.size):
            return True
    return False
