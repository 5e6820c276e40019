"""The `chunks=`, `blocksize=` or `npartitions=` that gives an operation a wanted number of partitions."""

import ast
import math

from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs.cause import Fix, append_call, call_of, called, piece_word, set_option
from diagnose.analyzers.lines.match import called_name
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.words import counted, size
from diagnose.recording.operations import Operation

LARGEST_PIECE_BYTES = 128e6  # Dask's own default: several fit in a worker's memory at once.
_BLOCKS_PER_FILE = 8  # Parsed text is seldom this much smaller than on disk, so a smaller partition is a whole file.
_SMALL_BLOCK_BYTES = 1e6
_LINE_BYTES = 40  # A short line of text. Longer ones make more partitions than asked for, which does less harm.


def compression_of(operation: Operation) -> str:
    compression = operation.options.get("compression")
    is_read = operation.call in graph_calls.TAKE_BLOCKSIZE
    return compression if is_read and isinstance(compression, str) and compression != "infer" else ""


def lengths_in(operation: Operation, option: str) -> list[int]:
    """Of an option that holds one for each axis."""
    return [int(length) for length in str(operation.options.get(option)).split() if length.isdecimal()]


def stored_chunks_of(operation: Operation) -> list[int]:
    """Those of the file that an array is read from; empty if it has none."""
    stored = lengths_in(operation, "stored_chunks")
    is_complete = len(stored) == len(operation.shape) == len(operation.chunks)
    if not is_complete or not all([*stored, *operation.shape, *operation.chunks]):
        return []
    return list(map(min, stored, operation.shape))


def resize(view: View, index: int, pieces: int) -> Fix:
    fix = _resized(view, index, pieces)
    return replace(fix, prose=fix.prose + _what_may_change(view, index))


def _what_may_change(view: View, index: int) -> str:
    """A sentence on a step whose result may depend on where the data is cut."""
    for step in map(view.graph.__getitem__, view.graph.downstream(index)):
        sees_rows = not graph_calls.NEED_ORDER.isdisjoint(step.uses)
        if sees_rows or (step.call == graph_calls.BLOCK_BY_BLOCK and _sums_up(view, step)):
            word = piece_word(view.graph[index])
            return f" Check the result: {called(view, step)} sees one {word} at a time, and may depend on the cuts."
    return ""


def _sums_up(view: View, step: Operation) -> bool:
    """Whether the function on that line takes a mean or the like of what it is given."""
    call, statement = call_of(view, step), statement_at(view.run, step.place)
    function = call.node.args[0] if call and call.node.args else None
    made = statement.definition(function.id) if statement and isinstance(function, ast.Name) else None
    body = made.node if made else function
    inner = (node for node in ast.walk(body) if isinstance(node, ast.Call)) if body else ()
    return any(called_name(node) in graph_calls.REDUCE and not node.keywords for node in inner)


def _resized(view: View, index: int, pieces: int) -> Fix:
    graph, operation = view.graph, view.graph[index]
    now, total = max(graph.pieces(index), 1), graph.bytes(index)
    if operation.shape:
        return _other_chunks(view, operation, now / pieces)
    each = f" of about {size(total / pieces)}" if total else ""
    goal = f"{counted(pieces, 'partition')}{each}"
    if "split_out" in operation.options:
        return set_option(view, operation, "split_out", str(pieces), pieces, f"Ask for the result in {goal}.")
    if operation.call in graph_calls.TAKE_NPARTITIONS:
        return set_option(view, operation, "npartitions", str(pieces), pieces, f"Make it {goal}.")
    if pieces > now and compression_of(operation):
        return unpack(operation, pieces)
    if blocksize := _blocksize(operation, now, pieces, total):
        text = f'"{size(blocksize).replace(" ", "").replace("bytes", "B")}"'
        return set_option(view, operation, "blocksize", text, blocksize, f"Read it in about {goal}.")
    if pieces > now:
        prose = f"Cut it into {goal} once it is read. To share the reading too, write it as {pieces} files."
    else:
        prose = f"Each input is a partition. Combine the inputs into about {pieces}, or else join them once read."
    return append_call(view, operation, f"repartition(npartitions={pieces})", prose)


def unpack(operation: Operation, pieces: int) -> Fix:
    prose = (
        f"No option can split a {compression_of(operation)} file. Write it as {pieces} or more files and read them "
        "with a `*` in the name; or unpack it, and drop `blocksize=None`."
    )
    return Fix(Remedy("split-file", None, operation.place, pieces), prose)


def _blocksize(operation: Operation, now: int, pieces: int, total: int | None) -> float | None:
    """None where that option is not what sets the number of partitions."""
    given = operation.options.get("blocksize")
    if operation.call not in graph_calls.TAKE_BLOCKSIZE:
        return None
    if pieces > now:
        # The size in memory stands in for the size on disk, which is not known.
        sizes = [each for each in (total, given * now if isinstance(given, int) else None) if each]
        lines = (operation.output.max_rows or 0) * now if operation.output else 0
        return _rounded(min(sizes) / pieces if sizes else max(lines * _LINE_BYTES / pieces, _SMALL_BLOCK_BYTES))
    if not isinstance(given, int) or given > max(_BLOCKS_PER_FILE * (total or 0) / now, _SMALL_BLOCK_BYTES):
        return None
    return _rounded(given * now / pieces)


def _other_chunks(view: View, operation: Operation, factor: float) -> Fix:
    chunks = grown(operation.shape, operation.chunks, factor) if factor > 1 else _shrunk(operation, 1 / factor)
    pieces = math.prod(math.ceil(length / chunk) for length, chunk in zip(operation.shape, chunks, strict=False))
    each = f" of about {size(operation.bytes / pieces)}" if operation.bytes and pieces else ""
    return set_chunks(view, operation, chunks, f"Make it {counted(pieces, piece_word(operation))}{each}.")


def set_chunks(view: View, operation: Operation, chunks: list[int], prose: str) -> Fix:
    text = str(chunks[0]) if len(chunks) == 1 else str(tuple(chunks))
    if len(operation.axes) == len(chunks):
        text = "{" + ", ".join(f'"{axis}": {chunk}' for axis, chunk in zip(operation.axes, chunks, strict=True)) + "}"
    return set_option(view, operation, "chunks", text, None, prose)


def grown(shape: list[int], units: list[int], factor: float) -> list[int]:
    """By whole `units`, which stay aligned with those of a store; the last axis first, which lies together."""
    chunks = []
    for length, chunk in reversed(list(zip(shape, units, strict=False))):
        count = math.ceil(length / max(chunk, 1))
        joined = max(min(int(factor), count), 1)
        factor /= joined
        chunks.append(max(min(chunk * joined, length), 1))
    return chunks[::-1]


def _shrunk(operation: Operation, factor: float) -> list[int]:
    """The first axis first, so that rows stay whole. By whole stored chunks, if a chunk holds several."""
    units = stored_chunks_of(operation)
    if not any(unit < chunk for unit, chunk in zip(units, operation.chunks, strict=False)):
        units = [1] * len(operation.chunks)
    chunks = []
    for chunk, unit in zip(operation.chunks, units, strict=True):
        count = max(math.ceil(chunk / unit), 1)
        cuts = max(min(math.ceil(factor), count), 1)
        factor /= cuts
        chunks.append(math.ceil(count / cuts) * unit)
    return chunks


def _rounded(number: float) -> float:
    """To two digits."""
    return float(f"{number:.2g}")
