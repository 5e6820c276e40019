"""Dask's arrays, dataframes and bags: the size of their pieces, and what is kept in memory."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import effects, nodes, settings
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

_STEP = 4  # The time changes slowly with the size of a chunk, so closer neighbours could not be told apart.
_NOT_A_CHOICE = ("map_blocks", "map_overlap", "blockwise")  # Their `chunks` describe what the function returns.
_LAZY_PACKAGES = ("dask", "xarray")
_MOST_PERSISTED = 2


def enlarge_chunks(request: Request) -> Iterator[Edit]:
    for factor in settings.with_neighbours(request.value, _STEP, least=2):
        yield from _scaled(request, factor, f"make the chunks {factor:,} times larger")


def split_chunks(request: Request) -> Iterator[Edit]:
    for pieces in settings.with_neighbours(request.value, 2, least=2)[:2]:
        yield from _scaled(request, 1 / pieces, f"cut each chunk into {pieces:,}")


def _scaled(request: Request, factor: float, summary: str) -> Iterator[Edit]:
    """Everything that the line builds on is scaled alike, so that chunks which matched still do."""
    source = request.source
    upstream = [call for statement in _upstream(source, request.line) for call in nodes.find(statement, cst.Call)]
    sizes = _sizes(upstream) or _sizes(source.find(cst.Call))
    rewrite, changed = Rewrite(source), []
    for value, is_count in sizes:
        home = _shared_constant(source, value, [each for each, _ in sizes]) or settings.home_of(source, value)
        if new := _times(source, home, 1 / factor if is_count else factor):
            rewrite.swap(home, new)
            changed.append(home)
    if changed:
        yield rewrite.edit(summary, changed[0])


def _sizes(calls: list[cst.Call]) -> list[tuple[cst.BaseExpression, bool]]:
    """Each argument that sets a size, and whether it counts pieces rather than items."""
    found = []
    for call in calls:
        name = nodes.last_name(call)
        chunks = (
            nodes.argument(call, "chunks", settings.CHUNKS_BY_POSITION.get(name)) if name not in _NOT_A_CHOICE else None
        )
        rows = nodes.argument(call, "chunksize") if name == "from_pandas" else None
        by_size = [chunks, rows, nodes.argument(call, "partition_size"), nodes.argument(call, "blocksize")]
        found += [(value, False) for value in by_size if value]
        found += [(value, True) for value in [nodes.argument(call, "npartitions")] if value]
    return found


def _shared_constant(
    source: Source, value: cst.BaseExpression, sizes: list[cst.BaseExpression]
) -> cst.BaseExpression | None:
    """The literal behind a constant that only sets sizes."""
    is_own = isinstance(value, cst.Name) and all(use in sizes for use in source.uses(value))
    return source.value_of(value) if is_own and nodes.literal(source.value_of(value)) else None


def _times(source: Source, size: cst.BaseExpression, factor: float) -> str | None:
    """Dask cuts a chunk down to its array, so one may be too large."""
    known = nodes.literal(source.value_of(size))
    if isinstance(size, cst.Tuple | cst.Dict):
        axes = [each.value for each in size.elements if nodes.literal(each.value) != -1]
        if factor < 1:
            axes = axes[:1]
        scaled = {axis: _times(source, axis, factor ** (1 / len(axes))) for axis in axes}
        swaps: dict[cst.CSTNode, str] = {axis: new for axis, new in scaled.items() if new}
        return nodes.code(size, swaps) if swaps else None
    if isinstance(known, int):
        return nodes.number(max(round(known * factor), 1)) if known > 0 else None
    if isinstance(known, str) and (digits := known.rstrip("kKMGiB ")).isdecimal():
        return f'"{int(digits) * factor:g}{known.removeprefix(digits)}"'
    if known is not None or nodes.code(size) == "None":
        return None
    if factor >= 1:
        return f"{nodes.operand(size)} * {round(factor)}"
    return f"max({nodes.operand(size)} // {round(1 / factor)}, 1)"


def _upstream(source: Source, line: int) -> list[Statement]:
    """The statement on the line, and the assignments that it builds on, the nearest first."""
    start = source.statement_at(line)
    found = [start] if start else []
    for statement in found:
        for name in source.at(source.line(statement), cst.Name):
            earlier = [source.statement_of(each) for each in source.bindings(name) if source.context(name)]
            found += [
                each for each in earlier if nodes.assignment(each) and each not in found and source.line(each) <= line
            ]
    return sorted(found, key=source.line, reverse=True)


def persist(request: Request) -> Iterator[Edit]:
    """For the lazy values that are used again, the last one first, since it saves the most."""
    source, count = request.source, 0
    upstream = _upstream(source, request.line)
    for statement in upstream:
        assigned = nodes.assignment(statement)
        if not assigned or nodes.calls(assigned[1], "compute", "persist", "submit", "Client", "LocalCluster"):
            continue
        name = nodes.find(statement, cst.Name)[0]
        later = [use for use in source.uses(name) if source.line(use) > source.line(statement)]
        is_looped = any(len(source.loops_around(use)) > len(source.loops_around(statement)) for use in later)
        if (len(later) > 1 or is_looped) and _is_lazy(source, statement) and count < _MOST_PERSISTED:
            count += 1
            rewrite = Rewrite(source)
            rewrite.after(statement, f"{name.value} = {name.value}.persist()")
            yield rewrite.edit(f"keep `{name.value}` in memory with `persist()`", statement)


def _is_lazy(source: Source, statement: Statement) -> bool:
    calls = [call for each in _upstream(source, source.line(statement)) for call in nodes.find(each, cst.Call)]
    helpers = effects.reached_from([source], map(nodes.last_name, calls))
    calls += [call for _, function in helpers for call in nodes.find(function, cst.Call)]
    return any(source.imported_name(call.func).startswith(_LAZY_PACKAGES) for call in calls)
