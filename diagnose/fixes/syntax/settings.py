"""Changes one argument of a call, where its author would."""

import libcst as cst

from diagnose.fixes.syntax import nodes
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

CHUNKS_BY_POSITION = {"from_array": 1, "rechunk": 0, "chunk": 0}


def home_of(source: Source, value: cst.BaseExpression) -> cst.BaseExpression:
    """The literal behind a constant that serves nothing else; otherwise the argument itself."""
    if not isinstance(value, cst.Name) or len(source.uses(value)) != 1 or len(source.bindings(value)) != 1:
        return value
    assigned = nodes.assignment(source.statement_of(source.bindings(value)[0]))
    return assigned[1] if assigned and nodes.literal(assigned[1]) is not None else value


def set_argument(
    source: Source, rewrite: Rewrite, call: cst.Call, keyword: str, position: int | None, value: str
) -> None:
    if given := nodes.argument(call, keyword, position):
        rewrite.swap(home_of(source, given), value)
    else:
        rewrite.swap(call, nodes.with_arguments(call, **{keyword: value}))


def known_argument(source: Source, call: cst.Call, keyword: str, position: int | None = None) -> object:
    """Its value, if the source tells it."""
    given = nodes.argument(call, keyword, position)
    return nodes.literal(source.value_of(given)) if given else None


def with_neighbours(value: float, step: int, least: int = 1) -> list[int]:
    """The replay's value first, since the replay is only a model."""
    values = (value, value * step, value / step)
    return list(dict.fromkeys(max(round(each), least) for each in values))
