"""Results that are fetched from a cluster only to be sent back to it."""

import ast

from diagnose.analyzers.advice.expressions import origin
from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.recording.place import Place

_FETCHING = ("gather", "result")
_SENDING = ("map", "submit")


def needless_fetch(view: View, place: Place | None) -> tuple[Statement, str] | None:
    """The line that fetches, and how it would read without that. `place` is that line, or the one that sends back."""
    statement = statement_at(view.run, place)
    if not (statement and view.engine.spans_hosts):
        return None
    handout = handout_at(view, place)
    sent = [*handout.arguments, *handout.iterables] if handout else []
    for fetching in (statement, *(origin(statement, node)[0] for node in sent)):
        call = fetching.call(*_FETCHING)
        if call and _fills_target(fetching, call) and _is_only_sent_back(fetching):
            handles = call.text_of(call.node.args[0]) if call.name == "gather" else call.receiver
            return fetching, call.replaced_by(handles)
    return None


def _fills_target(statement: Statement, call: Call) -> bool:
    match statement.node:
        case ast.Assign(targets=[ast.Name()], value=ast.ListComp(elt=value) | value):
            return value is call.node and len(call.node.args) == (call.name == "gather")
    return False


def _is_only_sent_back(statement: Statement) -> bool:
    """The engine puts a result in the place of its handle wherever that is an argument of a task."""
    uses, scope = set(statement.reads_of_target), statement.function or statement.excerpt.tree
    calls = (call for call in calls_in(scope) if isinstance(call.func, ast.Attribute))
    sent = {argument for call in calls if called_name(call) in _SENDING for argument in call.args[1:]}
    return bool(uses) and uses <= sent
