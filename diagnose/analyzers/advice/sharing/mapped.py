"""Advice for data that travels inside a function which is mapped over the partitions of a collection."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.crossing import data_used_by
from diagnose.analyzers.advice.handout import Handout, start_above
from diagnose.analyzers.advice.sharing.given import largest
from diagnose.analyzers.advice.sharing.payloads import payload_at
from diagnose.analyzers.advice.sharing.whole import scattering
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.engines.calls import Method
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import statement_at

_HANDLE = "shared"


def share_among_partitions(view: View, remedy: Remedy) -> Advice | None:
    for operation in view.run.operations if "share" in view.engine.code else ():
        statement = statement_at(view.run, operation.place)
        call = statement.call(operation.call) if statement and operation.call in graph_calls.MAP_FUNCTION else None
        if statement and call and call.node.args:
            handout = Handout(statement, call, Method(), call.node.args[0])
            if advice := _owner_of_method(view, remedy, handout) or _variable_of_function(view, remedy, handout):
                return advice
    return None


def _owner_of_method(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """`model`, in `blocks.map_blocks(model.predict)`."""
    function, call = handout.function, handout.call
    if not (isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name)):
        return None
    name, made = function.value.id, handout.statement.definition(function.value.id)
    if (made and not isinstance(made.node, ast.Assign)) or not _passes_lazy_values(view, handout):
        return None
    prose = f"`{call.text_of(function)}` takes all of `{name}` into every task. Send `{name}` to the workers once:"
    calling = f"lambda part, {name}, *rest: {call.text_of(function)}(part, *rest)"
    line = handout.with_task(calling, [_HANDLE, *map(call.text_of, handout.arguments)])
    sending = scattering(view, None, name, _client(view, remedy), _HANDLE)
    return Advice(prose, [*sending, line], replace(remedy, subject=name), handout.statement.place)


def _variable_of_function(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    if not (used := data_used_by(handout)):
        return None
    payload = payload_at(view, remedy)
    name, *others = largest(handout.statement, used, payload)
    task, call, place = handout.task, handout.call, handout.statement.place
    remedy = replace(remedy, subject=name)
    why = f"`{task}` goes into every task with the variables that it reads, such as `{name}`."
    if not _passes_lazy_values(view, handout):
        how = f"Move both to a module that the workers can import, and import `{task}` from there."
        return Advice(f"{why} {how} Then only its name is sent.", remedy=remedy, place=place)
    how = f"Add `{name}` as its last parameter, and send it to the workers once:"
    line = handout.with_task(call.text_of(handout.function), [*map(call.text_of, handout.arguments), _HANDLE])
    sending = scattering(view, None if others else payload, name, _client(view, remedy), _HANDLE)
    return Advice(f"{why} {how}", [*sending, line], remedy, place)


def _passes_lazy_values(view: View, handout: Handout) -> bool:
    """A bag's `map` does, but that of a table's column does not."""
    is_bag = any(each.call in graph_calls.MAKE_BAG for each in view.run.operations)
    return handout.call.name in graph_calls.MAP_PARTITIONS or (is_bag and handout.call.name == "map")


def _client(view: View, remedy: Remedy) -> str:
    start = start_above(view, remedy.place)
    name = start.statement.target if start and start.starter.map else ""
    return name or "client"
