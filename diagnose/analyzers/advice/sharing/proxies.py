"""Advice for a Manager's dict or list, each use of which is a round trip."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.sharing.payloads import payload_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at

_WRITING_METHODS = ("append", "extend", "update", "setdefault")
_LARGE_VALUE_S = 0.003  # For a round trip. One with a small value takes a hundredth of that.


def merge_results(view: View, remedy: Remedy) -> Advice | None:
    statement, payload = statement_at(view.run, remedy.place), payload_at(view, remedy)
    if statement and (value := _namespace_read(statement)):
        prose = (
            f"Each use of `{value}` copies the whole value from the Manager, however little of it is needed. If it "
            "does not change, leave out the Manager: give it to each worker once, through the pool's `initializer`."
        )
        return Advice(prose, remedy=replace(remedy, action="send-once", subject=value))
    if statement and payload and statement.loops and not payload.type_name.startswith(("Dict", "List")):
        if asking := statement.call("get", "is_set"):
            prose = f"Ask `{asking.callee}()` far less often, such as once in a hundred passes of the loop."
            return Advice(prose, remedy=replace(remedy, action="fewer-round-trips"))
        return Advice(
            "Do this far less often: add up or collect in a local variable, and pass that on once in a thousand "
            f"passes and at the end of `{statement.place.function}`. Or return it as the task's result.",
            remedy=replace(remedy, action="fewer-round-trips"),
        )
    use = _proxy_use(statement) if statement else None
    if not (statement and payload and use and payload.type_name.startswith(("Dict", "List"))):
        return None
    (name, writes), function = use, statement.at(statement.node).place.function
    is_dict, remedy = payload.type_name.startswith("Dict"), replace(remedy, subject=use[0])
    scope = statement.function or statement.node
    if is_dict and name in filled_by(scope) and any(_asked_for_key(node) == name for node in ast.walk(scope)):
        prose = (
            f"The workers ask `{name}` what the others have done, so a plain dict for each would let them do things "
            f"twice. If that matters, give each key to one task only. Then let "
            f"`{function}` fill a plain dict and return it, and merge the results in the main process."
        )
        return Advice(prose, remedy=replace(remedy, action="split-keys"))
    if not writes and payload.seconds > _LARGE_VALUE_S * payload.count:
        prose = (
            f"Each use of `{name}` copies a whole value from the Manager, however little of it is needed. If it does "
            "not change, leave out the Manager: give each worker a copy once, through the pool's `initializer`, and "
            f"let `{function}` read that from a global."
        )
        return Advice(prose, remedy=replace(remedy, action="send-once"))
    if not writes:
        prose = f"`{function}` only reads `{name}` here. If it does not change meanwhile, copy it once, at the top:"
        return Advice(prose, [f"{name} = {name}.copy()" if is_dict else f"{name} = {name}[:]"], remedy)
    empty, merge = ("{}", "update") if is_dict else ("[]", "extend")
    return Advice(
        f"Let `{function}` fill a plain {'dict' if is_dict else 'list'} and return it, and merge the results in the "
        f"main process. Then `{name}` needs no Manager:",
        [
            f"{name} = {empty}   # at the top of {function}",
            f"return {name}   # at its end",
            f"for part in returned: {name}.{merge}(part)   # in the main process; `returned` is what the tasks give",
        ],
        remedy,
    )


def _asked_for_key(node: ast.AST) -> str:
    """`seen`, in `key not in seen`."""
    is_test = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn)
    return ast.unparse(node.comparators[0]) if is_test and isinstance(node, ast.Compare) else ""


def _namespace_read(statement: Statement) -> str:
    """`shared.table`, if the main process has set that on a Manager's `Namespace`, and this statement only reads."""
    attributes = [node for node in ast.walk(statement.excerpt.tree) if isinstance(node, ast.Attribute)]
    stores = [node for node in attributes if isinstance(node.ctx, ast.Store)]
    is_shared = {node: _is_namespace(statement.holding(node), node.value) for node in stores}
    given = {node.attr for node in stores if is_shared[node]} - {node.attr for node in stores if not is_shared[node]}
    reads = (node for node in statement.expressions if isinstance(node, ast.Attribute) and node.attr in given)
    return next((statement.text_of(node) for node in reads if isinstance(node.ctx, ast.Load)), "")


def _is_namespace(statement: Statement, node: ast.expr) -> bool:
    made = statement.definition(ast.unparse(node))
    return bool(made and made.call("Namespace"))


def _proxy_use(statement: Statement) -> tuple[str, bool] | None:
    """The container that the statement writes to, or else the only one that it reads; and whether it writes."""
    read = set()
    start, end = statement.excerpt.own_span(statement.node)
    for node in ast.walk(statement.node):
        if not isinstance(node, ast.expr):
            continue
        # A loop's body may stand on its header's line.
        if not (start <= statement.excerpt.span(node)[0] < end or node.lineno == statement.place.line):
            continue
        match node:
            case ast.Subscript(value=owner, ctx=ast.Store()):
                return statement.text_of(owner), True
            case ast.Attribute(value=owner, attr=method) if method in _WRITING_METHODS:
                return statement.text_of(owner), True
            case ast.Subscript(value=owner) | ast.Attribute(value=owner, attr="get"):
                read.add(statement.text_of(owner))
            case ast.Compare() if asked := _asked_for_key(node):
                read.add(asked)
    # In `tables[name][row]`, the second index reads the copy that the first has fetched.
    read = {each for each in read if not any(each.startswith((f"{other}[", f"{other}.get(")) for other in read)}
    return (read.pop(), False) if len(read) == 1 else None
