"""Hand over all the work first, and wait for it afterwards."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import effects, nodes
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite, statements
from diagnose.fixes.syntax.source import Source

_LEAVES_EARLY = (cst.Break, cst.Return, cst.Yield, cst.Await, cst.Raise, cst.NamedExpr)
_RUNS_ONLY_SOMETIMES = (cst.IfExp, cst.BooleanOperation, cst.Lambda, cst.BaseComp)
_SUMMARY = "hand over all tasks before waiting for the first"


def gather_loop(request: Request) -> Iterator[Edit]:
    source = request.source
    for call in source.at(request.line, cst.Call):
        loop = next(iter(source.loops_around(call)), None)
        if isinstance(loop, cst.For) and (edit := _split_loop(source, loop)):
            yield edit
        elif isinstance(loop, nodes.Comprehension) and (edit := _split_comprehension(source, loop)):
            yield edit


def _is_compute(call: cst.Call) -> bool:
    return nodes.last_name(call) == "compute" and all(arg.keyword for arg in call.args) and bool(nodes.receiver(call))


def _handle(source: Source, call: cst.Call, within: cst.CSTNode) -> str | None:
    """If the call waits for a task that is made `within`: the code that hands the task over without waiting."""
    name, target = nodes.last_name(call), nodes.receiver(call)
    if target is None:
        return None
    if _is_compute(call):
        return nodes.code(target)
    if name == "apply" and nodes.last_name(source.value_of(target)).lower().endswith("pool"):
        return nodes.code(call, {call.func: f"{nodes.code(target)}.apply_async"})
    assigned = [found for each in nodes.find(within, cst.SimpleStatementLine) if (found := nodes.assignment(each))]
    made = dict(assigned).get(nodes.code(target), target)
    is_future = nodes.last_name(made) in ("submit", "apply_async", "map_async", "starmap_async")
    return nodes.code(target) if name in ("result", "get") and is_future else None


def _always_run(piece: cst.CSTNode) -> list[cst.Call]:
    """The calls that run whenever the piece does."""
    if isinstance(piece, cst.If):
        piece = piece.test
    if isinstance(piece, cst.BaseCompoundStatement):
        return []
    inner = {each for node in nodes.walk(piece) if isinstance(node, _RUNS_ONLY_SOMETIMES) for each in nodes.walk(node)}
    return [call for call in nodes.find(piece, cst.Call) if call not in inner]


class _Split:
    """The two halves of an iteration: what hands its tasks over, and what uses their results."""

    def __init__(self, source: Source, rewrite: Rewrite, handles: dict[cst.Call, str], known: list[str]) -> None:
        """`known` are the variables that the first half sets."""
        self.swaps: dict[cst.CSTNode, str] = {}
        self._rewrite, self._known = rewrite, known
        self._first = next(iter(handles))
        self._pairs: dict[str, str] = {}
        for call, handle in handles.items():
            stem = "result" if _is_compute(call) else "future"
            name = source.fresh(f"{stem}_{len(self._pairs) + 1}" if len(handles) > 1 else stem)
            if handle in known and not _is_compute(call):
                continue
            self._pairs[name] = handle
            if _is_compute(call):
                self.swaps[call] = name
            elif nodes.last_name(call) == "apply":
                self.swaps[call] = f"{name}.get()"
            else:
                self.swaps[call] = nodes.code(call, {cst.ensure_type(call.func, cst.Attribute).value: name})

    def carry(self, source: Source, second_half: list[cst.CSTNode]) -> tuple[str, str]:
        """What each iteration passes from one half to the other: as it is packed, and as it is unpacked."""
        hidden = {n for call in self.swaps for n in nodes.find(call.children[0], cst.Name)}
        hidden |= {n for call in self.swaps if nodes.last_name(call) == "apply" for n in nodes.find(call, cst.Name)}
        names = [n for piece in second_half for n in nodes.find(piece, cst.Name) if n not in hidden]
        needed = {name.value for name in names if source.context(name)}
        pairs = {name: name for name in self._known if name in needed} | self._pairs
        packed = ", ".join(pairs.values())
        return f"({packed})" if len(pairs) > 1 else packed, ", ".join(pairs)

    def results(self, pending: str) -> str:
        if not _is_compute(self._first):
            return pending
        arguments = [f"*{pending}", *map(nodes.argument_code, self._first.args)]
        return f"{self._rewrite.module('dask')}.compute({', '.join(arguments)})"


def _handles(source: Source, pieces: list[cst.CSTNode], within: cst.CSTNode) -> dict[cst.Call, str]:
    """Those of one kind, and none that needs the result of another."""
    found = {c: code for piece in pieces for c in _always_run(piece) if (code := _handle(source, c, within))}
    inner = {call: code for call, code in found.items() if found.keys().isdisjoint(nodes.find(call, cst.Call)[1:])}
    first = next(iter(inner), None)
    return {call: code for call, code in inner.items() if first and _options(call) == _options(first)}


def _options(call: cst.Call) -> list[str] | None:
    return list(map(nodes.argument_code, call.args)) if _is_compute(call) else None


def _split_loop(source: Source, loop: cst.For) -> Edit | None:
    if loop.orelse or loop.asynchronous or not isinstance(loop.body, cst.IndentedBlock):
        return None
    body = [each for each in loop.body.body if isinstance(each, Statement)]
    cut = next((index for index, each in enumerate(body) if _handles(source, [each], loop)), None)
    if cut is None or any(isinstance(node, _LEAVES_EARLY) for node in nodes.walk(loop.body)):
        return None
    first, second = body[:cut], body[cut:]
    if nodes.find(cst.IndentedBlock(second), cst.Continue):
        waiting = _handles(source, [second[0]], loop)
    else:
        waiting = _handles(source, list(second), loop)
    apart = effects.changed_apart_from(source, list(second), [loop.iter, *first, *waiting])
    results_change = effects.may_change(source, *second) - apart
    handles = {call: code for call, code in waiting.items() if results_change.isdisjoint(effects.reads(source, call))}
    known = effects.binds(source, loop.target, *first)
    shared = effects.may_change(source, *first) - set(known)
    if not handles or shared or results_change & effects.reads(source, loop.iter, *first):
        return None  # One round needs what the one before has left.
    if _changes_hidden_state(source, second, [*first, *handles], apart):
        return None
    rewrite = Rewrite(source)
    split = _Split(source, rewrite, handles, known)
    packed, unpacked = split.carry(source, list(second))
    for call, code in split.swaps.items():
        rewrite.swap(call, code)
    pending, clause = source.fresh("pending"), f"for {nodes.code(loop.target)} in {nodes.operand(loop.iter)}"
    if first:
        [filling] = statements(f"{clause}:\n    {pending}.append({packed})")
        block = cst.ensure_type(filling, cst.For).body
        filling = filling.with_changes(body=loop.body.with_changes(body=[*first, *block.body], footer=[]))
        rewrite.before(loop, [*statements(f"{pending} = []"), filling])
    else:
        rewrite.before(loop, f"{pending} = [{packed} {clause}]")
    for statement in first:
        rewrite.replace(statement, [])
    rewrite.swap(loop.target, unpacked)
    rewrite.swap(loop.iter, split.results(pending))
    return rewrite.edit(_SUMMARY, loop)


def _changes_hidden_state(source: Source, second: list[Statement], first: list[cst.CSTNode], apart: set[str]) -> bool:
    """Whether the second half changes a global that the first half, or a task, reads through a function."""

    def reached(pieces: list[cst.CSTNode] | list[Statement]) -> list[effects.Function]:
        return effects.reached_from([source], {n.value for piece in pieces for n in nodes.find(piece, cst.Name)})

    changed = effects.changed_globals(reached(second)) | (effects.may_change(source, *second) - apart)
    return not changed.isdisjoint(effects.globals_read(reached(first)) | effects.reads(source, *first))


def _split_comprehension(source: Source, whole: nodes.Comprehension) -> Edit | None:
    parts: list[cst.CSTNode] = [whole.key, whole.value] if isinstance(whole, cst.DictComp) else [whole.elt]
    handles = _handles(source, parts, whole)
    consumer = source.parent(source.parent(whole))
    may_stop = isinstance(whole, cst.GeneratorExp) and nodes.last_name(consumer) in ("", "any", "all", "next")
    if not handles or may_stop or nodes.find(whole, cst.NamedExpr) or whole.for_in.asynchronous:
        return None
    rewrite = Rewrite(source)
    split = _Split(source, rewrite, handles, effects.binds(source, whole.for_in))
    packed, unpacked = split.carry(source, parts)
    results = split.results(f"[{packed} {nodes.code(whole.for_in).strip()}]")
    if isinstance(whole, cst.ListComp) and split.swaps.get(whole.elt) == unpacked:
        rewrite.swap(whole, f"list({results})")
    else:
        for call, code in split.swaps.items():
            rewrite.swap(call, code)
        clause = cst.ensure_type(cst.parse_expression(f"[_ for {unpacked} in {results}]"), cst.ListComp).for_in
        rewrite.swap(whole.for_in, clause)
    return rewrite.edit(_SUMMARY, whole)


def gather_computes(request: Request) -> Iterator[Edit]:
    """From several `compute()` in a row to one, which does their shared steps once."""
    source, statement = request.source, request.source.statement_at(request.line)
    siblings = source.siblings(statement) if statement else []
    for start in range(siblings.index(statement) + 1 if statement else 0):
        found = _independent_computes(source, siblings[start:])
        if len(found) > 1 and any(source.statement_of(call) is statement for call in found):
            yield _one_compute(source, found)
            return


def _independent_computes(source: Source, block: list[Statement]) -> list[cst.Call]:
    found: list[cst.Call] = []
    changed: set[str] = set()
    for statement in block:
        own = [call for call in _handles(source, [statement], statement) if _is_compute(call)]
        found += [call for call in own if changed.isdisjoint(effects.reads(source, call))]
        if not found or not isinstance(statement, cst.SimpleStatementLine):
            break
        changed |= effects.may_change(source, statement)
    return [call for call in found if _options(call) == _options(found[0])]


def _one_compute(source: Source, found: list[cst.Call]) -> Edit:
    rewrite, names = Rewrite(source), []
    first = source.statement_of(found[0])
    block = source.siblings(first)
    is_unbroken = True
    for number, call in enumerate(found):
        statement = source.statement_of(call)
        assigned = nodes.assignment(statement)
        is_unbroken &= bool(assigned and assigned[1] is call and block.index(statement) == block.index(first) + number)
        if assigned and is_unbroken and not nodes.find(statement, cst.Comment):
            names.append(assigned[0])
            rewrite.replace(statement, [])
        else:
            stem = nodes.last_name(nodes.receiver(call) or call) or "computed"
            names.append(source.fresh(f"{stem}_{number + 1}" if f"{stem}_value" in names else f"{stem}_value"))
            rewrite.swap(call, names[-1])
    arguments = [nodes.code(nodes.receiver(call) or call) for call in found] + (_options(found[0]) or [])
    rewrite.before(first, nodes.wrapped(f"{', '.join(names)} = {rewrite.module('dask')}.compute", arguments))
    return rewrite.edit(f"ask for {len(found)} results in one `compute`", first)
