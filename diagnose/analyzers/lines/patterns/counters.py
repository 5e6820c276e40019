"""Counters that are added up with `+`, which goes through the whole total for each one."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, is_repeated, saving
from diagnose.analyzers.lines.profile import Profile, Seen, Site, in_library
from diagnose.analyzers.source import Statement

_SAVED = 0.9  # Each piece is still gone through once.
_WHOLE_TOTAL = ("__add__", "_keep_positive")  # `+=` adds in place, and then looks at every count.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        seen = [each for each in site.own if _goes_through_total(each)]
        if seen and (code := _merged_at_once(site.statement) or _merged_in_loop(profile, site)):
            yield Match(
                action="update-counter",
                title="A Counter is gone through whole each time it grows",
                place=site.statement.at(site.statement.node).place,
                why="Adding two Counters goes through every count in the total so far.",
                fix="Use `update`, which touches only the new counts. It keeps counts of 0 or less, which `+` drops.",
                code=code,
                gains=saving(_SAVED, seen),
            )


def _goes_through_total(seen: Seen) -> bool:
    return any(
        in_library(place, "collections/__init__.py") and place.function in _WHOLE_TOTAL for place in seen.beneath
    )


def _merged_at_once(statement: Statement) -> list[str]:
    """`sum(parts, Counter())`, or `reduce(add, parts)`."""
    for call in statement.calls:
        match call.name, call.node.args:
            case "sum", [parts, ast.Call(args=[], keywords=[]) as start] if called_name(start) == "Counter":
                empty = call.text_of(start)
            case "reduce", [_, parts]:
                empty = "collections.Counter()"
            case _:
                continue
        adding = f"for part in {call.text_of(parts)}: merged.update(part)"
        return [f"merged = {empty}", adding, call.replaced_by("merged")]
    return []


def _merged_in_loop(profile: Profile, site: Site) -> list[str]:
    statement = site.statement
    match statement.node:
        case ast.AugAssign(target=total, op=ast.Add(), value=new):
            pass
        case ast.Assign(targets=[total], value=ast.BinOp(left=old, op=ast.Add(), right=new)):
            if statement.text_of(old) != statement.text_of(total):
                return []
        case _:
            return []
    faster = f"{statement.text_of(total)}.update({statement.text_of(new)})"
    return [faster] if is_repeated(profile, site, statement.node) else []
