"""What a finding says of a graph, and its remedy as the user's line would read afterwards."""

import ast

from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.remedy import Cost, Remedy
from diagnose.analyzers.source import Call, statement_at
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import counted, size
from diagnose.recording.operations import Operation
from diagnose.recording.place import Place


class Fix(Struct, frozen=True):
    remedy: Remedy
    prose: str
    code: str = ""

    @property
    def advice(self) -> str:
        return f"{self.prose}\n{self.code}".rstrip()

    def removing(self, cost: Cost) -> "Fix":
        return replace(self, remedy=replace(self.remedy, removes=cost))

    def saving(self, seconds: float) -> "Fix":
        return replace(self, remedy=replace(self.remedy, removes="graph", saves_s=seconds))


class Cause(Struct, frozen=True):
    title: str
    evidence: list[str]
    fix: Fix
    place: Place | None = None
    """Where the fault shows, if that is not where the edit goes."""
    is_unavoidable: bool = False
    """It is the price of fitting into memory."""


def call_of(view: View, operation: Operation) -> Call | None:
    statement = statement_at(view.run, operation.place)
    if statement is None:
        return None
    return statement.call(*graph_calls.SOURCE_NAMES.get(operation.call, (operation.call,)))


def name_of(view: View, operation: Operation, otherwise: str) -> str:
    """The variable that gets its result, in backticks."""
    variable = variable_of(view, operation)
    return f"`{variable}`" if variable else otherwise


def variable_of(view: View, operation: Operation) -> str:
    """Empty if the statement goes on to make something else of it."""
    statement = statement_at(view.run, operation.place)
    if statement is None or not isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return ""
    call = call_of(view, operation)
    if call and call.node is not statement.node.value:
        return ""
    if not call and operation is not [each for each in view.run.operations if each.place == operation.place][-1]:
        return ""
    variable = statement.target.partition("[")[0]
    return variable if variable.isidentifier() else ""


def called(view: View, operation: Operation) -> str:
    """ "`read_csv` (etl.py:12)", or "the line etl.py:12" for an operator."""
    call = call_of(view, operation)
    return f"`{call.name}` ({short(operation.place)})" if call else f"the line {short(operation.place)}"


def piece_word(operation: Operation) -> str:
    return "chunk" if operation.shape else "partition"


def amount(byte_count: int | None, rows: int | None) -> str:
    """ "160 MB", else "2,000 items", else nothing."""
    if byte_count is not None:
        return size(byte_count)
    return "" if rows is None else counted(rows, "item")


def set_option(view: View, operation: Operation, option: str, text: str, value: float | None, prose: str) -> Fix:
    call = call_of(view, operation)
    remedy = Remedy(
        "set-option", None, operation.place, value, call.name if call else operation.call, option, text=text
    )
    if call is None:
        return Fix(remedy, prose, f"{option}={text}")
    if operation.call in graph_calls.RECHUNK and len(call.node.args) < 2 and not call.argument(option):
        return Fix(remedy, prose, call.with_arguments([text]))
    rivals = {rival: None for rival in graph_calls.RIVAL_OPTIONS if option == "npartitions" and call.argument(rival)}
    if rivals:
        return Fix(remedy, prose, call.with_keywords({**rivals, option: text}))
    position = graph_calls.CHUNKS_POSITION.get(operation.call)
    if operation.call in graph_calls.RECHUNK:
        position = 1  # As a function, it takes the array first.
    return Fix(remedy, prose, call.with_keyword(option, text, position))


def append_call(view: View, operation: Operation, method: str, prose: str) -> Fix:
    """`method` is applied to the operation's result: "persist()"."""
    call, variable = call_of(view, operation), variable_of(view, operation)
    remedy = Remedy("append-call", None, operation.place, api=call.name if call else "", subject=variable)
    remedy = replace(remedy, text=f".{method}")
    if call:
        return Fix(remedy, prose, call.with_method(method))
    statement, name = statement_at(view.run, operation.place), variable or "data"
    above = f"{statement.text}\n" if statement and variable else ""
    return Fix(remedy, prose, f"{above}{name} = {name}.{method}")


def drop_call(view: View, operation: Operation, prose: str) -> Fix:
    call = call_of(view, operation)
    remedy = Remedy("drop-call", None, operation.place, api=operation.call)
    if call is None or not call.receiver or len(call.node.args) > 1:
        return Fix(remedy, prose)
    code = call.replaced_by(call.receiver)
    if code == f"{call.receiver} = {call.receiver}":
        return Fix(remedy, f"{prose} The whole line can go.")
    return Fix(remedy, prose, code)
