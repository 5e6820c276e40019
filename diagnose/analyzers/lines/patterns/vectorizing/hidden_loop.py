"""A call that looks like array code, and is a Python loop inside."""

import ast
from collections.abc import Callable, Iterator

from diagnose.analyzers.lines.elementwise import NoWholeForm, Rewriter, function_body
from diagnose.analyzers.lines.match import Match, bracketed, called_name, place_of, recorded_calls, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library, seconds_of
from diagnose.analyzers.source import Call, Statement
from diagnose.analyzers.timeline.totals import Totals

_REDUCTIONS = frozenset("sum mean median min max std var prod ptp argmax argmin norm percentile cumsum sort".split())
_SAVED = 0.95
_COMPILED = 0.88  # Of the time. Many calls on little data spend about half of it in Python.
_ROUTINES, _IN_ROUTINES = 4, 0.7  # A loop's own overhead is spread over dozens of lines.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        for call in site.statement.calls:
            for rule in (_builtin, _vectorized, _along_axis, _isin):
                yield from rule(profile, site.statement, call, site.seen)
    yield from _cell_by_cell(profile)


def hidden_loop(statement: Statement, call: Call, why: str, faster: str, seen: list[Seen]) -> Match:
    return Match(
        action="vectorize",
        title="A Python loop hides inside a call",
        place=place_of(statement, call.node),
        why=why,
        fix="Use the form that does it all in compiled code.",
        code=[call.replaced_by(bracketed(call, faster))],
        setting=bracketed(call, faster),
        gains=saving(_SAVED, seen),
    )


def under(seen: list[Seen], library: str, *functions: str) -> list[Seen]:
    return [each for each in seen if any(p.function in functions and in_library(p, library) for p in each.stack)]


def overhead(seen: list[Seen], call: Call) -> list[Seen]:
    """Empty for a few long rows or groups. Their time is in a few compiled routines, which the other form runs too."""
    compiled = (each.sample.seconds * ((each.sample.call_share or 0.0) + each.sample.operator_share) for each in seen)
    if sum(compiled) > _COMPILED * seconds_of(seen):
        return []
    inside = (each for each in seen if each.stack[-1].function != call.name)
    heaviest = Totals.of((each.stack[-1], each.sample.seconds) for each in inside).most_common(_ROUTINES)
    return [] if sum(seconds for _, seconds in heaviest) > _IN_ROUTINES * seconds_of(seen) else seen


def _builtin(profile: Profile, statement: Statement, call: Call, seen: list[Seen]) -> Iterator[Match]:
    if call.callee in ("sum", "min", "max", "any", "all") and len(call.node.args) == 1 and not call.node.keywords:
        values = call.node.args[0]
        names = [node.id for node in ast.walk(values) if isinstance(node, ast.Name)]
        is_plain = not any(isinstance(node, ast.Call | ast.comprehension | ast.Subscript) for node in ast.walk(values))
        if is_plain and {profile.dimensions(statement, name) for name in names} - {None} == {1}:
            why = f"Python's own `{call.name}` takes the elements of the array out one by one."
            in_call = [each for each in seen if each.stack[-1].user and (each.sample.call_share or 0.0) > 0.5]
            yield hidden_loop(statement, call, why, f"np.{call.name}({call.text_of(values)})", in_call)


def _vectorized(_: Profile, statement: Statement, call: Call, seen: list[Seen]) -> Iterator[Match]:
    maker: ast.AST | None = call.node.func
    if isinstance(maker, ast.Name) and (definition := statement.definition(maker.id)):
        maker = getattr(definition.node, "value", definition.node)
    if isinstance(maker, ast.Call) and called_name(maker) in ("vectorize", "frompyfunc") and maker.args:
        maker, looping = maker.args[0], seen
    else:
        looping = under(seen, "numpy/", "_vectorize_call") if isinstance(maker, ast.FunctionDef) else []
    if looping and (found := function_body(statement, maker)):
        given = dict(zip(found[0], map(call.text_of, call.node.args), strict=False))
        try:
            faster = Rewriter(statement, lambda node: given.get(getattr(node, "id", ""))).code(found[1])
        except NoWholeForm:
            return
        why = "`np.vectorize` is a Python loop: it calls the function once for each element."
        yield hidden_loop(statement, call, why, faster, looping)


def _cell_by_cell(profile: Profile) -> Iterator[Match]:
    """`apply_ufunc(f, ..., vectorize=True)`. Where `f` does real work, the loop around it is a small part."""
    looping = under(profile.working, "numpy/", "_vectorize_call_with_signature")
    around = [each for each in looping if in_library(each.stack[-1], "numpy/lib/")]
    if 2 * seconds_of(around) <= seconds_of(looping):
        return
    for statement, call in recorded_calls(profile, "apply_ufunc", "apply_gufunc"):
        if statement.constant(call.argument("vectorize")) is True and call.node.args:
            function = call.text_of(call.node.args[0])
            yield Match(
                action="whole-chunks",
                title="A Python loop hides inside a call",
                place=place_of(statement, call.node),
                why=f"`vectorize=True` is a Python loop: it calls `{function}` once for each cell.",
                fix=f"Let `{function}` take whole arrays, whose core dimensions come last. Write `values[..., 0]` for "
                "`values[0]`, and give each mean or sum `axis=-1`. Then drop the option.",
                code=[call.without_keyword("vectorize")],
                gains=saving(_SAVED, looping),
            )


def _along_axis(_: Profile, statement: Statement, call: Call, seen: list[Seen]) -> Iterator[Match]:
    if call.name == "apply_along_axis" and len(call.node.args) == 3:
        function, axis, array = call.node.args
        whole = call.text_of(array)

        def reduction(name: str, operand: str) -> str:
            return f"np.{'linalg.' * (name == 'norm')}{name}({operand}, axis={call.text_of(axis)})"

        if faster := _reduced(statement, function, whole, reduction):
            why = f"`apply_along_axis` is a Python loop: it calls the function once for each row of `{whole}`."
            yield hidden_loop(statement, call, why, faster, overhead(under(seen, "numpy/", "apply_along_axis"), call))


def _isin(profile: Profile, statement: Statement, call: Call, seen: list[Seen]) -> Iterator[Match]:
    """NumPy has several ways to do it. The loop watcher tells whether it took the slow one."""
    if call.name in ("isin", "in1d") and len(call.node.args) == 2:
        loops = [loop for loop in profile.view.run.loops.loops if loop.place.function in ("_in1d", "_isin", "in1d")]
        looping = [
            each
            for each in under(seen, "numpy/", "_in1d", "_isin", "in1d")
            if any(loop.place.line <= each.stack[-1].line <= loop.end_line for loop in loops)
        ]
        values, wanted = map(call.text_of, call.node.args)
        why = f"Here `{call.callee}` loops in Python: it compares all of `{values}` with each of `{wanted}`."
        yield hidden_loop(statement, call, why, f"pd.Series({values}).isin({wanted}).to_numpy()", looping)


def _reduced(statement: Statement, function: ast.expr, whole: str, reduction: Callable[[str, str], str]) -> str:
    """The function for all rows at once, if it only combines their sums, means and the like."""
    found = function_body(statement, function)
    if not found or len(found[0]) != 1:
        return ""
    item = found[0][0]
    elementwise = Rewriter(statement, lambda node: whole if getattr(node, "id", "") == item else None)

    def rewritten(node: ast.expr) -> str | None:
        if not (isinstance(node, ast.Call) and called_name(node) in _REDUCTIONS and not node.keywords):
            return None
        operands = node.args or ([node.func.value] if isinstance(node.func, ast.Attribute) else [])
        if len(operands) != 1:
            raise NoWholeForm
        return reduction(called_name(node), elementwise.code(operands[0]))

    try:
        faster = Rewriter(statement, rewritten).code(found[1])
    except NoWholeForm:
        return ""
    is_complete = not any(getattr(node, "id", "") == item for node in ast.walk(ast.parse(faster))) or item == whole
    return faster if is_complete else ""
