"""Why one task held the others up: there is only one partition, or one is far larger than the rest."""

from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.graphs.resizing import LARGEST_PIECE_BYTES, compression_of, resize, unpack
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.timeline.graph import main_part, moves_data
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Task
from diagnose.recording.operations import Operation

_SKEWED = 2.5  # Times the median. Files of one kind commonly differ by a factor of two.
_MOSTLY = 0.6


def uneven_partitions(view: View, task: Task) -> Cause | None:
    part = main_part(task)
    if part is None:
        return None
    if (chooser := view.graph.narrowed_at(part.operation, view.few_partitions)) is not None:
        cause = _too_few(view, chooser, task)
    elif (origin := _skewed_at(view, task, part.operation)) is not None:
        cause = _skewed(view, origin, task)
    else:
        return None
    return replace(cause, fix=cause.fix.removing("long-tasks"))


def _too_few(view: View, index: int, task: Task) -> Cause:
    graph, operation = view.graph, view.graph[index]
    word, count, total = words.piece_word(operation), graph.pieces(index), graph.bytes(index)
    each = words.amount(total and total // count, operation.output.max_rows if operation.output else None)
    name = words.name_of(view, operation, "The result of this line")
    evidence = [
        f"{name} is {counted(count, word)}{f' of {each}' if each else ''}{_why_few(operation, count)}.",
        f"A {word} is worked on by one thread. The other workers waited while a task on it ran for "
        f"{seconds(task.end - task.start)}.",
    ]
    # A result that is split out is shuffled, which costs more with each further piece.
    per_lane = 1 if "split_out" in operation.options else PIECES_PER_LANE
    pieces = max(per_lane * view.peak_lanes, round((total or 0) / LARGEST_PIECE_BYTES))
    title = f"One {word} holds the job up" if count == 1 else f"Too few {word}s hold the job up"
    return Cause(title, evidence, resize(view, index, pieces))


def _why_few(operation: Operation, count: int) -> str:
    if compression := compression_of(operation):
        return f", because {compression} cannot be split"
    if "split_out" in operation.options:
        return f", because all groups are gathered there (`split_out={count}`)"
    if operation.call in graph_calls.TAKE_BLOCKSIZE and "blocksize" not in operation.options:
        return ", because without a `blocksize` a file is read whole"
    return ""


def _skew(operation: Operation) -> float | None:
    output = operation.output
    if output is None:
        return None
    if output.max_rows is not None:
        return output.max_rows / max(output.median_rows or 0, 1)
    return None if output.max_bytes is None else output.max_bytes / max(output.median_bytes or 0, 1)


def _skewed_at(view: View, task: Task, slow: int) -> int | None:
    """The first operation whose partitions were as uneven as those that the task worked on."""
    graph, origin = view.graph, None
    for index in graph.trunk(slow):
        skew = _skew(graph[index])
        if skew is not None and skew >= _SKEWED:
            origin = index
        elif skew is not None and origin is not None:
            break
        if _is_shuffled(view, index):  # It deals the rows anew, whatever came before.
            break
    return origin if origin is not None and _works_on_large_piece(view, task, origin) else None


def _works_on_large_piece(view: View, task: Task, origin: int) -> bool:
    """Whether the task, or one that it needs, made a partition well above the usual size."""
    makers = [task, *(other for other in view.run.tasks if other.key in task.needs)]
    for part in (part for maker in makers for part in maker.parts):
        output = view.graph[part.operation].output
        if output and origin in view.graph.trunk(part.operation):
            usual, own = (output.median_rows, part.rows) if part.rows else (output.median_bytes, part.bytes)
            if (own or 0) >= _SKEWED * max(usual or 0, 1):
                return True
    return False


def _is_shuffled(view: View, index: int) -> bool:
    has_moved = any(moves_data(part) for _, part in view.graph.parts.get(index, []))
    return has_moved or view.graph[index].call in graph_calls.SORT


def _skewed(view: View, index: int, task: Task) -> Cause:
    operation = view.graph[index]
    output, word = operation.output, words.piece_word(operation)
    assert output is not None
    largest, usual = (
        words.amount(output.max_bytes, output.max_rows),
        words.amount(output.median_bytes, output.median_rows),
    )
    why, fix = _even_out(view, index, task)
    evidence = [
        f"The largest of the {counted(output.count, word)} of {words.name_of(view, operation, 'this line')} holds "
        f"{largest}, where the median is {usual}{why}.",
        f"The other workers ran out of work while a task on it ran for {seconds(task.end - task.start)}.",
    ]
    return Cause(f"One large {word} holds the job up", evidence, fix)


def _even_out(view: View, index: int, task: Task) -> tuple[str, Fix]:
    """The reason, as the end of a sentence, and the fix."""
    operation, call = view.graph[index], words.call_of(view, view.graph[index])
    assert operation.output is not None
    pieces = round(min(_skew(operation) or 0, PIECES_PER_LANE * view.peak_lanes))
    if call and call.argument("divisions"):
        remedy = Remedy("drop-option", None, operation.place, api=call.name, setting="divisions")
        prose = "Leave out `divisions`, so that they are chosen from the data, or give ones with as many rows each."
        return ": the `divisions` are uneven", Fix(remedy, prose, call.without_keyword("divisions"))
    if _is_shuffled(view, index) and not operation.shape:
        return _hot_key(view, operation)
    if compression := compression_of(operation):
        return f": a {compression} file is one partition, however large", unpack(operation, pieces)
    if operation.shape:
        prose = "Make the chunks even."
        return "", words.append_call(
            view, operation, f'rechunk("auto", block_size_limit={_even_bytes(operation)})', prose
        )
    if operation.call in graph_calls.TAKE_BLOCKSIZE and operation.output.bytes:
        return ": one file is much larger", resize(view, index, operation.output.bytes // _even_bytes(operation) + 1)
    own_s = sum(part.seconds for part in task.parts if part.operation == index)
    is_read = operation.call in (*graph_calls.READ_FILES, *graph_calls.DELAYED)
    why = ": one input is much larger" if is_read else ""
    if is_read and (own_s > _MOSTLY * (task.end - task.start) or operation.call in graph_calls.DELAYED):
        prose = f"Split the largest input into {pieces} or more, so that several workers can load it."
        return why, Fix(Remedy("split-file", None, operation.place, pieces), prose)
    method = f'repartition(partition_size="{size(_even_bytes(operation)).replace(" ", "")}")'
    return why, words.append_call(view, operation, method, "Even out the partitions before the slow steps.")


def _even_bytes(operation: Operation) -> int:
    """The mean, since the median is near zero where most partitions are empty. Less than a megabyte is too small."""
    output = operation.output
    return max((output.bytes or 0) // max(output.count, 1) if output else 0, 1_000_000)


def _hot_key(view: View, operation: Operation) -> tuple[str, Fix]:
    call, key = words.call_of(view, operation), ""
    if call and operation.call in graph_calls.JOIN:
        key = call.text_of(call.argument("on") or call.argument("left_on"))
    elif call and operation.call in graph_calls.SORT:
        key = call.text_of(call.argument("on") or call.argument("by", 0))
    column = f"`{key}`" if key else "the key"
    prose = (
        f'Find the commonest value of {column}. If it stands for "unknown", filter those rows out before this line. '
        "If not, handle them apart, or add a second column to the key."
    )
    code = f"{call.receiver}[{key}].value_counts().nlargest(3).compute()" if call and key and call.receiver else ""
    why = f": all rows with the same value of {column} go to one partition, and one value is very common"
    return why, Fix(Remedy("spread-key", None, operation.place, subject=key), prose, code)
