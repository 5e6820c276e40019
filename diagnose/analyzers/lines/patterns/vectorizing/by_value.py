"""A Python function that pandas or NumPy calls for each value or row: `apply`, `map`, `np.vectorize`."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from diagnose.analyzers.engines import is_engine_code
from diagnose.analyzers.lines.elementwise import NoWholeForm, Rewriter, as_expression, function_named
from diagnose.analyzers.lines.match import Match, bracketed, place_of, recorded_calls, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library, seconds_of
from diagnose.analyzers.source import Call, Statement
from diagnose.recording.place import Place

_METHODS = ("apply", "map", "applymap")
_LOOPS = {"map_array": "value", "_map_values": "value", "apply_standard": "value", "apply_series_generator": "row"}
_OF_ROWS = frozenset("sum mean median min max std var prod any all count idxmax idxmin".split())
_SAVED, _SAVED_OF_ROWS = 0.95, 0.9
_SAVED_OF_TEXT = 0.4  # pandas' string methods loop too, unless Arrow holds the strings.
_ALL_NATIVE = 0.95
_LONGEST_CODE = 240  # A longer expression is no help to read.

Function = ast.Lambda | ast.FunctionDef


def find(profile: Profile) -> Iterator[Match]:
    by_call: defaultdict[ast.Call, list[Seen]] = defaultdict(list)
    calls = {call.node: (statement, call) for statement, call in recorded_calls(profile, *_METHODS) if call.node.args}
    unplaced: list[Seen] = []
    for seen in profile.working:
        if (depth := _loop_depth(seen)) is not None:
            node = next((node for node, found in calls.items() if _made(seen, depth, *found)), None)
            (by_call[node] if node else unplaced).append(seen)
    if by_call:
        # Under a lazy engine, pandas' own part of the work has no line of the user's above it or below it.
        by_call[max(by_call, key=lambda node: seconds_of(by_call[node]))] += [e for e in unplaced if not e.user_depths]
    for node, samples in by_call.items():
        yield from _matches(*calls[node], samples)


def _loop_depth(seen: Seen) -> int | None:
    """That of pandas' innermost loop over values or rows."""
    loops = (at for at, place in enumerate(seen.stack) if place.function in _LOOPS and in_library(place, "pandas/"))
    return max(loops, default=None)


def _made(seen: Seen, depth: int, statement: Statement, call: Call) -> bool:
    """Whether `call` set off this loop: it is the user's line above it, or it was given the function below it."""
    above = [seen.stack[at] for at in seen.user_depths if at < depth][-1:]
    below = [seen.stack[at] for at in seen.user_depths if at > depth][:1]
    function = _function(statement, call)
    spans = [(place, call.node) for place in above] + [(place, function) for place in below if function]
    return any(p.file == statement.place.file and n.lineno <= p.line <= (n.end_lineno or 0) for p, n in spans)


def _function(statement: Statement, call: Call) -> Function | None:
    match call.node.args[0]:
        case ast.Lambda() as function:
            return function
        case ast.Name(id=name):
            return function_named(statement, name)
    return None


def _matches(statement: Statement, call: Call, seen: list[Seen]) -> Iterator[Match]:
    is_by_row = call.text_of(call.argument("axis")).strip("\"'") in ("1", "columns")
    if not is_by_row and any(each.stack[_loop_depth(each) or 0].function == "apply_series_generator" for each in seen):
        return  # The function gets whole columns already.
    if _gets_arrays(seen):
        return
    unit, function = "row" if is_by_row else "value", call.text_of(call.node.args[0])
    why = f"`{call.name}` calls a Python function for each {unit} of `{call.receiver}`, one at a time."
    found = partial(Match, title=f"A table is worked through {unit} by {unit}", place=place_of(statement, call.node))
    is_lazy = not any(each.user_depths[:1] < [_loop_depth(each) or 0] for each in seen if each.user_depths)
    where = " Do it on each partition, in a function that you give to `map_partitions`." if is_lazy else ""
    whole = _whole_form(statement, call, is_by_row)
    gains = saving(_SAVED_OF_TEXT if ".str." in whole and not is_by_row else _SAVED, seen)
    if len(whole) > _LONGEST_CODE:
        fix = f"Give `{function}` whole columns, with `np.where` in place of each `if`.{where}"
        yield found(action="whole-column", why=why, fix=fix, gains=gains)
    elif whole:
        if is_lazy and "np." in whole:
            whole = _on_partitions(call, whole)
        fix, code = "Compute on whole columns at once.", [call.replaced_by(whole)]
        yield found(action="whole-column", why=why, fix=fix, code=code, setting=whole, gains=gains)
    elif is_by_row and not _needs_series(statement, call):
        function = function if function.isidentifier() else f"({function})"
        in_pandas = (each for each in seen if each.beneath and _hands_out_rows(each.beneath[0]))
        yield found(
            action="plain-rows",
            why=f"{why} pandas builds a Series for each row, and that is the slow part.",
            fix=f"Hand the function plain rows.{where}",
            code=[call.replaced_by(f"[{function}(row) for row in {_plain_rows(statement, call)}]")],
            gains=saving(_SAVED_OF_ROWS, [*in_pandas, *(each for each in seen if not each.user_depths)]),
        )


def _hands_out_rows(place: Place) -> bool:
    return in_library(place, "pandas/") or is_engine_code(place)


def _gets_arrays(seen: list[Seen]) -> bool:
    """Each value may be an array. On numbers, the loop and the interpreter always show up beside the arithmetic."""
    samples = (each.sample for each in seen if each.stack[-1].user)
    native_s = sum(each.seconds * ((each.call_share or 0.0) + each.operator_share) for each in samples)
    return native_s > _ALL_NATIVE * seconds_of(seen)


def _on_partitions(call: Call, whole: str) -> str:
    """Most NumPy functions do not take a lazy column."""
    body = f"pd.Series({whole.replace(call.receiver, 'part')}, index=part.index)"
    meta = f", meta={call.text_of(call.argument('meta'))}" if call.argument("meta") else ""
    return f"{call.receiver}.map_partitions(lambda part: {body}{meta})"


def _needs_series(statement: Statement, call: Call) -> bool:
    """Whether the function calls a method of its row, which a plain row lacks."""
    function = _function(statement, call)
    row = function.args.args[0].arg if function and function.args.args else ""
    methods = (node.func for node in (ast.walk(function) if function else ()) if isinstance(node, ast.Call))
    return any(isinstance(each, ast.Attribute) and ast.unparse(each.value) == row for each in methods)


def _plain_rows(statement: Statement, call: Call) -> str:
    function = _function(statement, call)
    nodes = ast.walk(function) if function else ()
    row = function.args.args[0].arg if function and function.args.args else ""
    by_key = any(isinstance(node, ast.Subscript) and ast.unparse(node.value) == row for node in nodes)
    return f'{call.receiver}.to_dict("records")' if by_key else f"{call.receiver}.itertuples()"


def _whole_form(statement: Statement, call: Call, is_by_row: bool) -> str:
    """Empty if the function does something that has no form for whole columns."""
    function, given = _function(statement, call), call.node.args[0]
    item = function.args.args[0].arg if function and function.args.args else "value"

    def whole(node: ast.expr) -> str | None:
        match node:
            case ast.Call(ast.Attribute(ast.Name(id=name), method), [], []) if name == item and is_by_row:
                return f"{call.receiver}.{method}(axis=1)" if method in _OF_ROWS else None
            case ast.Name(id=name) if name == item and not is_by_row:
                return call.receiver
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(str(column))) if name == item and is_by_row:
                return f"{call.receiver}[{column!r}]"
            case ast.Attribute(value=ast.Name(id=name), attr=column) if name == item and is_by_row:
                return f"{call.receiver}[{column!r}]"
        return None

    try:
        body: ast.expr = ast.Call(given, [ast.Name(item, ast.Load())], [])
        if function:
            body = function.body if isinstance(function, ast.Lambda) else as_expression(function.body)
        code = Rewriter(statement, whole, is_pandas=True).code(body)
    except NoWholeForm:
        return ""
    return bracketed(call, code)
