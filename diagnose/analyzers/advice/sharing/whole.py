"""Advice that gets a container to a cluster's workers, or back, in one piece."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.attribution.causes.item_by_item import item_count, taking_apart_s, would_be_taken_apart
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import short
from diagnose.recording.model import Payload

_WHOLE = "class Whole({}): pass"
_CONTAINERS = ("list", "tuple", "set", "frozenset", "dict", "defaultdict", "OrderedDict", "Counter")


def scattering(view: View, payload: Payload | None, name: str, client: str, handle: str = "") -> list[str]:
    """Code that sends `name` to every worker. Without a payload, it suits any value."""
    code, names = view.engine.code, {"handle": handle or name, "client": client}
    if payload and would_be_taken_apart(view, payload):
        why = f"   # a plain {payload.type_name} would be sent item by item"
        return [_WHOLE.format(payload.type_name) + why, code["share-container"].format(value=f"Whole({name})", **names)]
    may_be_container = not payload or payload.type_name in _CONTAINERS or item_count(payload)
    return [code["share-container" if may_be_container else "share"].format(value=name, **names)]


def with_base_class(view: View, payload: Payload | None, remedy: Remedy) -> Remedy:
    """Tells an edit which subclass to make."""
    return replace(remedy, setting=payload.type_name) if payload and would_be_taken_apart(view, payload) else remedy


def in_one_piece(view: View, payload: Payload) -> Advice | None:
    """None where the container is a library's, such as a partition of a bag."""
    statement = statement_at(view.run, payload.place)
    if not (statement and taking_apart_s(view, payload)):
        return None
    base, how = payload.type_name, f"A subclass of `{payload.type_name}` is pickled in one piece."
    if payload.kind == "scatter":
        call = statement.call(payload.kind)
        given = call.argument("data", 0) if call else None
        if not (isinstance(given, ast.List) and len(given.elts) == 1):
            return None
        line = statement.with_replaced(given.elts[0], f"Whole({statement.text_of(given.elts[0])})")
        return Advice(f"{how} Send one:", [_WHOLE.format(base), line], place=statement.place)
    function = function_named(statement, payload.task or "")
    if not function:
        return None
    prose = f"{how} Define one at the top level of the file, and let `{function.name}` return that"
    endings = [statement.at(node) for node in ast.walk(function) if isinstance(node, ast.Return)]
    if len(endings) != 1:
        return Advice(f"{prose}:", [_WHOLE.format(base)], place=statement.at(function).place)
    [ending] = endings
    return Advice(f"{prose}, at {short(ending.place)}:", [_WHOLE.format(base), _wrapped(ending)], place=ending.place)


def _wrapped(ending: Statement) -> str:
    value = getattr(ending.node, "value", None)
    return ending.with_replaced(value, f"Whole({ending.text_of(value)})") if value else ending.text
