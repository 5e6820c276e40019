"""Whether a join, a sort or a rechunk had to move its data, and if not, the edit that spares it."""

import ast
from collections.abc import Callable

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs import cause as words
from diagnose.analyzers.graphs.cause import Cause, Fix
from diagnose.analyzers.graphs.resizing import lengths_in, set_chunks
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.graph import Graph, chooses_partitions, is_elementwise
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import counted, size
from diagnose.recording.operations import Operation

_SMALL_TABLE_BYTES = 100e6  # Each worker gets a copy, and hashes it for every partition.
_JOINS_OF_SMALL_SIDE = {"left": ("inner", "right"), "right": ("inner", "left", "leftsemi")}


def needless_move(view: View, index: int) -> Cause | None:
    operation = view.graph[index]
    if operation.call in graph_calls.JOIN and not operation.shape:
        return _small_table(view, operation)
    if operation.call in graph_calls.SORT:
        return _needless_sort(view, index)
    if "rechunked" not in operation.options or not operation.inputs:
        return None
    if operation.call in graph_calls.RECHUNK:
        return _needless_rechunk(view, index)
    return _mismatched_chunks(view, operation) or _rechunk_inside(view, operation)


def _small_table(view: View, join: Operation) -> Cause | None:
    graph = view.graph
    sizes = {index: each for index in join.inputs[:2] if (each := graph.bytes(index)) is not None}
    if len(sizes) < 2:
        return None
    small, large = sorted(sizes, key=lambda index: sizes[index])
    side = "left" if small == join.inputs[0] else "right"
    # Joining it to each partition is only cheap if it is no larger than they are.
    is_small = sizes[small] <= min(_SMALL_TABLE_BYTES, sizes[large] / max(graph.pieces(large), 1))
    if not is_small or join.options.get("how") not in _JOINS_OF_SMALL_SIDE[side]:
        return None
    table, fix = _in_one_partition(view, join, side)
    evidence = (
        f"{table} is only {size(sizes[small])}, but it is in {counted(graph.pieces(small), 'partition')}. So both "
        f"tables are shuffled by the key, which moves all {size(sizes[large])} of the large one."
    )
    return Cause("A merge shuffles a large table to meet a small one", [evidence], fix)


def _in_one_partition(view: View, join: Operation, side: str) -> tuple[str, Fix]:
    """What to call the small table, and the fix."""
    remedy = Remedy("one-partition", None, join.place, 1, join.call, side)
    prose = "Put the small table in one partition. It is then joined to each partition of the other, where that lies."
    call, statement = words.call_of(view, join), statement_at(view.run, join.place)
    if call is None or statement is None:
        return f"The {side} table", Fix(remedy, prose, "small = small.repartition(npartitions=1)")
    tables = [*call.node.args, *(each.value for each in call.node.keywords if each.arg in ("left", "right", "other"))]
    if call.receiver and (len(tables) < 2 or not _is_module(statement, call.receiver)):
        tables.insert(0, getattr(call.node.func, "value", call.node))
    node = tables[min(side == "right", len(tables) - 1)] if tables else call.node
    text = call.text_of(node)
    name = f"`{text}`" if text.isidentifier() else f"The {side} table"
    return name, Fix(remedy, prose, statement.with_replaced(node, f"{text}.repartition(npartitions=1)"))


def _is_module(statement: Statement, name: str) -> bool:
    definition = statement.definition(name.partition(".")[0])
    return definition is None or isinstance(definition.node, ast.Import | ast.ImportFrom)


def _needless_sort(view: View, index: int) -> Cause | None:
    graph, sort = view.graph, view.graph[index]
    ends = _blind_ends(graph, index, lambda each: _ignores_order(view, sort, each), _keeps_rows_apart)
    if not ends:
        return None
    total = graph.bytes(index)
    evidence = (
        f"`{sort.call}` moves every row{f' ({size(total)})' if total else ''} to another partition. Only "
        f"{words.called(view, ends[0])}{' and its like' if len(ends) > 1 else ''} uses the result, "
        "and that needs neither an index nor an order."
    )
    fix = words.drop_call(view, sort, f"Leave out `{sort.call}`.")
    return Cause(f"`{sort.call}` shuffles the data for nothing", [evidence], fix)


def _blind_ends(
    graph: Graph, index: int, is_end: Callable[[Operation], bool], passes_on: Callable[[Operation], bool]
) -> list[Operation]:
    """The operations in which all uses of a result end. Empty if any use may care how the result is laid out."""
    ends, passing = [], [index]
    for each in passing:
        if not graph.dependents(each):
            return []
        for dependent in graph.dependents(each):
            if is_end(graph[dependent]):
                ends.append(graph[dependent])
            elif not passes_on(graph[dependent]):
                return []
            elif dependent not in passing:
                passing.append(dependent)
    return ends


def _is_reduction(operation: Operation) -> bool:
    kinds = " ".join(operation.kinds).lower()
    return operation.call in graph_calls.REDUCE and not any(name in kinds for name in graph_calls.NEIGHBOUR_LAYERS)


def _ignores_order(view: View, sort: Operation, operation: Operation) -> bool:
    if operation.call in graph_calls.SORT:
        return sort.call != "set_index" or operation.call == "set_index"  # Sorting again keeps an index.
    statement = statement_at(view.run, operation.place)
    if statement is None or not _is_reduction(operation) or "MapPartitions" in operation.kinds:
        return False
    return not any(name in statement.text for name in (*graph_calls.ORDERED_AGGREGATES, "level=", ".index"))


def _keeps_rows_apart(operation: Operation) -> bool:
    if operation.uses:
        return graph_calls.NEED_ORDER.isdisjoint(operation.uses)
    return operation.call == "persist" or (operation.rows == "each" and "Index" not in operation.kinds)


def _rechunked_to(operation: Operation) -> list[int]:
    return lengths_in(operation, "rechunked")


def _is_crosswise(old: list[int], new: list[int]) -> bool:
    """Merely joining or merely splitting chunks is how their size is fixed, and sends nothing everywhere."""
    changes = [after - before for before, after in zip(old, new, strict=False)]
    return len(old) == len(new) and max(changes, default=0) > 0 > min(changes)


def _chooser(graph: Graph, index: int) -> Operation | None:
    """The line whose `chunks=` an array has, if only arithmetic lies between."""
    for operation in map(graph.__getitem__, graph.trunk(index)):
        if chooses_partitions(operation):
            return operation if operation.shape == graph[index].shape else None
        if not is_elementwise(operation):
            break
    return None


def _free_chooser(graph: Graph, index: int) -> Operation | None:
    """Reading a store across its own chunks would read each of them many times."""
    chooser = _chooser(graph, index)
    return chooser if chooser and chooser.call not in graph_calls.READ_STORED_CHUNKS else None


def _from_to(before: Operation, chunks: list[int]) -> str:
    moved = f"all {size(before.bytes)}" if before.bytes else "all the data"
    return f"moves {moved} from chunks of {tuple(before.chunks)} to chunks of {tuple(chunks)}"


def _needless_rechunk(view: View, index: int) -> Cause | None:
    graph, rechunk = view.graph, view.graph[index]
    before = graph[rechunk.inputs[0]]
    if not _is_crosswise(before.chunks, rechunk.chunks):
        return None
    title, moves = "A rechunk moves the whole array", f"This line {_from_to(before, rechunk.chunks)}"
    made_of_it = set(graph.downstream(index))

    def passes_on(operation: Operation) -> bool:
        # Beside another array, the new chunks may be there to match that one's.
        return is_elementwise(operation) and made_of_it.issuperset(operation.inputs)

    if ends := _blind_ends(
        graph, index, lambda each: _is_reduction(each) or each.call in graph_calls.RECHUNK, passes_on
    ):
        evidence = f"{moves}. Only {words.called(view, ends[0])} uses the result, and that works on any chunks."
        return Cause(title, [evidence], words.drop_call(view, rechunk, f"Leave out `{rechunk.call}`."))
    if source := _free_chooser(graph, rechunk.inputs[0]):
        prose = f"Give it these chunks where it is made, at {short(source.place)}. The rechunk then has nothing to do."
        evidence = f"{moves}, though nothing before it needs the first ones."
        return Cause(title, [evidence], set_chunks(view, source, rechunk.chunks, prose), rechunk.place)
    return None


def _mismatched_chunks(view: View, operation: Operation) -> Cause | None:
    graph = view.graph
    if len(operation.inputs) < 2:
        return None
    for own, other in (operation.inputs[1::-1], operation.inputs[:2]):
        is_unlike = graph[own].shape == graph[other].shape and graph[own].chunks != graph[other].chunks
        source = _chooser(graph, own)
        call = source and words.call_of(view, source)
        if is_unlike and source and (source is _free_chooser(graph, own) or (call and call.argument("chunks"))):
            name, partner = words.name_of(view, source, "This array"), words.name_of(view, graph[other], "another")
            evidence = (
                f"{name} has chunks of {tuple(graph[own].chunks)}, and {partner} of {tuple(graph[other].chunks)}. "
                f"To combine them at {short(operation.place)}, both are silently cut into matching pieces."
            )
            fix = set_chunks(view, source, graph[other].chunks, "Give both the same chunks.")
            return Cause("Arrays with different chunks are rechunked silently", [evidence], fix)
    return None


def _rechunk_inside(view: View, operation: Operation) -> Cause | None:
    before, chunks = view.graph[operation.inputs[0]], _rechunked_to(operation)
    source = _free_chooser(view.graph, operation.inputs[0])
    if source is None or not _is_crosswise(before.chunks, chunks):
        return None
    evidence = f"Before it can begin, {words.called(view, operation)} silently {_from_to(before, chunks)}."
    fix = set_chunks(view, source, chunks, "Make the array with those chunks from the start.")
    return Cause("The array is rechunked silently", [evidence], fix)
