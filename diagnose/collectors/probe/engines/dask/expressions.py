"""Dask's dataframes are trees of expressions, which its optimizer replaces by others with new names.

Only what an expression has stored is read. Asking it for more, such as its partitions, can start a computation.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ...inspection.sizes import type_name
from ...wire import Scalar
from .frames import variables_of
from .partitions import size_of

# The optimizer's functions, and the variable that holds the expression that each is replacing. They call themselves,
# so hooks on them would bring a deep tree to the recursion limit sooner.
_REPLACED = {
    "simplify_once": "expr",
    "rewrite": "expr",
    "lower_once": "out",
    "_substitute": "self",
    "_divisions": "self",
    "_lower": "self",
    "_simplify_down": "self",
    "_simplify_up": "self",
    "_tune_down": "self",
    "_tune_up": "self",
}
_RULE_DEPTH = 16  # A rule reaches the constructor through a few helpers at most.
_SELECTIONS = ("Partitions", "BlockwiseHead", "BlockwiseTail")
_ROW_BY_ROW = ("Elemwise", "Filter", "DropnaFrame", "DropnaSeries")
_MOST_NAMES = 200
_Function = type(lambda: 0)


def name_of(expression: Any) -> str | None:
    name: str | None = vars(expression).get("_name")
    return name


def is_wrapper(expression: Any) -> bool:
    """Dask wraps each graph that it computes. One wrapper is kept, since it shows which results the job asked for."""
    modules = ("dask._expr", "distributed.client")
    return type(expression).__module__ in modules and type_name(expression) != "_ExprSequence"


def input_names(expression: Any, expression_class: type) -> Iterator[str | None]:
    for operand in expression.operands:
        if expression_class in type(operand).__mro__:
            yield name_of(operand)
        elif type(operand) is getattr(sys.modules.get("dask.delayed"), "Delayed", None):
            yield operand._key


def operands_of(expression: Any) -> dict[str, Any]:
    return dict(zip(type(expression)._parameters, expression.operands, strict=False))


def replaced_by(expression: Any, frame: FrameType | None) -> Any:
    """The expression for which the optimizer is making this one. None if it is not the optimizer that makes it."""
    if type_name(expression) == "Fused":
        return expression.operands[0][0]
    for _ in range(_RULE_DEPTH):
        if frame is None:
            break
        variable = _REPLACED.get(frame.f_code.co_name)
        if variable and str(frame.f_globals.get("__name__")).startswith("dask"):
            replaced, parent = variables_of(frame, variable, "parent")
            # A rule that moves a filter or a projection past its own expression makes both anew.
            is_parents = type(parent) is type(expression) and type(replaced) is not type(expression)
            return parent if is_parents else replaced
        frame = frame.f_back
    return None


def is_selection(expression: Any) -> bool:
    """Whether it reads other partitions, or other columns of a columnar file, than what it stands for."""
    kind = type_name(expression)
    return kind in _SELECTIONS or "Parquet" in kind or operands_of(expression).get("_partitions") is not None


def facts_of(expression: Any) -> dict[str, Scalar]:
    operands = operands_of(expression)
    bases = {base.__name__ for base in type(expression).__mro__}
    # Two keys, since the facts of all of a call's expressions are merged.
    facts: dict[str, Scalar] = {"spans_rows" if bases.isdisjoint(_ROW_BY_ROW) else "within_rows": True}
    if "Merge" in bases and type(operands["how"]) is str:
        facts["how"] = operands["how"]
    if "FromPandas" in bases:  # Its partitions are data in the graph, which no task makes.
        facts["bytes"] = size_of(vars(operands["frame"]).get("_data"))[0]
    if "MapPartitions" in bases and type(operands["func"]) is _Function:
        facts["uses"] = " ".join(sorted(_names_used(operands["func"])))
    return facts


def _names_used(function: Any) -> set[str]:
    """The attributes and globals that a function names, and the functions of its module that it calls."""
    names: set[str] = set()
    codes = [function.__code__]
    while codes:
        code = codes.pop()
        called = [function.__globals__.get(name) for name in code.co_names if name not in names]
        codes += [each.__code__ for each in called if type(each) is _Function]
        codes += [constant for constant in code.co_consts if type(constant) is type(code)]
        names.update(code.co_names)
        if len(names) > _MOST_NAMES:
            return set()
    return names
