"""Start the longest tasks first, and give the results in the order that they had."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import nodes, pools
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

# A recording holds no task's input, so what makes one long is a guess. A guess that does not fit fails at once.
_SIZES = {
    "[len(item) for item in items]": "longest items",
    "items": "largest items",
    "[item[-1] for item in items]": "items whose last part is largest",
    "[{os}.path.getsize(item) for item in items]": "largest files",
    "range(len(items))": "last items",
}
_HELPER = '''
def {name}(run, items):
    """Starts the slow items first, so that none is left for the end. The results keep the order of `items`."""
    items = list(items)
    sizes = {size}
    order = sorted(range(len(items)), key=sizes.__getitem__, reverse=True)
    results = dict(zip(order, run([items[index] for index in order])))
    return [results[index] for index in range(len(items))]
'''


def longest_first(request: Request) -> Iterator[Edit]:
    source = request.source
    for call in source.at(request.line, cst.Call):
        if found := _items_of(source, call):
            whole, items = found
            given = nodes.positional(call)
            for size, words in _SIZES.items():
                rewrite, name = Rewrite(source), source.fresh("longest_first")
                size = size.format(os=rewrite.module("os") if "{os}" in size else "")
                rewrite.define(_HELPER.format(name=name, size=size), call)
                parameter = source.fresh("ordered")
                run = cst.parse_expression(nodes.code(whole, {items: parameter}))
                is_chunked = pools.kind(source, pools.maker_of(source, call)) in ("Pool", "ThreadPool")
                if is_chunked and isinstance(run, cst.Call):  # Or the slow items would share the first chunk.
                    run = cst.parse_expression(
                        f"{nodes.code(run.func)}({nodes.code(given[0])}, {parameter}, chunksize=1)"
                    )
                rewrite.swap(whole, f"{name}(lambda {parameter}: {nodes.code(run)}, {nodes.operand(items)})")
                yield rewrite.edit(f"start with the {words}", call)
            return


def _items_of(source: Source, call: cst.Call) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """The expression that gives one result or future for each item, and its items."""
    name, given = nodes.last_name(call), nodes.positional(call)
    maker = pools.kind(source, pools.maker_of(source, call))
    if name in ("map", "starmap", "imap", "imap_unordered") and nodes.receiver(call) and len(given) > 1:
        has_one_iterable = len(given) == 2 or maker in ("Pool", "ThreadPool")
        return (call, given[1]) if has_one_iterable else None
    listed = given[0] if maker == "Parallel" and given else source.parent(call)
    if not isinstance(listed, cst.ListComp | cst.GeneratorExp) or listed.for_in.ifs or listed.for_in.inner_for_in:
        return None
    if maker == "Parallel":
        return call, listed.for_in.iter
    return (listed, listed.for_in.iter) if name in ("submit", "apply_async") else None
