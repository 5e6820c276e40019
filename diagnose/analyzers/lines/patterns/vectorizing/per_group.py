"""A Python function that pandas or Dask calls for each group or window, and that only sums it up."""

import ast
import re
from collections.abc import Iterator

from diagnose.analyzers.lines.elementwise import NoWholeForm, Rewriter, function_body
from diagnose.analyzers.lines.match import Match, called_name, names_in, recorded_calls
from diagnose.analyzers.lines.patterns.vectorizing.hidden_loop import hidden_loop, overhead, under
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Call, Statement

_METHODS = frozenset("sum mean median min max std var prod count nunique cumsum".split())
_FUNCTIONS = frozenset("sum mean min max prod cumsum".split())  # NumPy's `std` and `var` divide by another number.
_NOT_COLUMNS = ("values", "index", "name", "T")


def find(profile: Profile) -> Iterator[Match]:
    for statement, call in recorded_calls(profile, "apply", "agg", "transform"):
        is_grouped = ".groupby(" in call.receiver or ".rolling(" in call.receiver
        body = function_body(statement, call.node.args[0]) if is_grouped and call.node.args else None
        if not body or len(body[0]) != 1:
            continue
        try:
            faster = _Groups(statement, call, body[0][0]).all_at_once(body[1])
        except NoWholeForm:
            continue
        lines = range(call.node.lineno, (call.node.end_lineno or 0) + 1)
        name = call.text_of(call.node.args[0])
        here = [
            each
            for each in profile.working
            if any(place.user and (place.line in lines or place.function == name) for place in each.stack)
        ]
        why = f"`{call.name}` calls a Python function for each group or window, one at a time."
        yield hidden_loop(statement, call, why, faster, overhead(under(here, "pandas/", call.name, "aggregate"), call))


class _Groups:
    """`item` is the function's name for one group."""

    def __init__(self, statement: Statement, call: Call, item: str) -> None:
        self._statement, self._call, self._item = statement, call, item
        self._groups = call.receiver
        self._table, _, rest = self._groups.partition(".groupby(")
        self._key, _, self._selection = rest.rpartition(")")

    def all_at_once(self, result: ast.expr) -> str:
        match result:
            case ast.Call(args=[ast.Dict(keys=keys, values=values)]) if called_name(result) == "Series":
                return self._named_columns(keys, values)
        if self._item not in names_in(result):
            raise NoWholeForm
        return Rewriter(self._statement, self._whole).code(result)

    def _named_columns(self, keys: list[ast.expr | None], values: list[ast.expr]) -> str:
        names = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
        reductions = [found for value in values if (found := self._reduction(value))]
        columns = [self._column(operand) for _, operand in reductions]
        counted = next(filter(None, columns), "")  # Any column has the group's size.
        pairs = [
            (counted if how == "size" else column, how) for column, (how, _) in zip(columns, reductions, strict=True)
        ]
        is_plain = all(column and how != "cumsum" for column, how in pairs) and all(map(str.isidentifier, names))
        if not (is_plain and self._table != self._groups and len(names) == len(pairs) == len(values)):
            raise NoWholeForm
        return f"{self._groups}.agg({', '.join(f'{name}={pair}' for name, pair in zip(names, pairs, strict=True))})"

    def _whole(self, node: ast.expr) -> str | None:
        is_transform = self._call.name == "transform"
        if self._is_item(node):
            # Unless columns were chosen, the table also has the key's, which the function does not get.
            if not (is_transform and (self._selection or self._table.endswith("]"))):
                raise NoWholeForm
            return self._table + self._selection
        if not (found := self._reduction(node)):
            return None
        how, operand = found
        if self._is_item(operand):
            groups = self._groups
        elif column := self._column(operand):
            groups = f"{self._groups}[{column!r}]"
        else:
            groups = self._grouped_anew(operand)
        return f"{groups}.transform({how!r})" if is_transform else f"{groups}.{how}()"

    def _reduction(self, node: ast.expr) -> tuple[str, ast.expr] | None:
        """Its name in pandas, and what it sums up."""
        if not isinstance(node, ast.Call) or node.keywords or self._item not in names_in(node):
            return None
        match called_name(node), node.args, node.func:
            case "len", [operand], _ if self._is_item(operand) and ".rolling(" not in self._groups:
                return "size", operand
            case name, [operand], _ if name in _FUNCTIONS:
                return name, operand
            case name, [], ast.Attribute(value=operand) if name in _METHODS:
                return name, operand
        return None

    def _grouped_anew(self, operand: ast.expr) -> str:
        """`(sales['price'] * sales['units']).groupby(sales['shop'])`, as a weighted mean needs it."""
        has_one_key = re.fullmatch(r"""(['"])[^'"]+\1""", self._key)
        if not (self._table.isidentifier() and has_one_key and self._call.name == "apply"):
            raise NoWholeForm

        def whole_column(node: ast.expr) -> str | None:
            if self._selection and self._is_item(node):
                return self._table + self._selection
            if self._is_item(node):
                raise NoWholeForm
            column = self._column(node)
            return f"{self._table}[{column!r}]" if column else None

        values = Rewriter(self._statement, whole_column).code(operand)
        if "np.where(" in values:  # It gives an array, which has no `groupby`.
            raise NoWholeForm
        return f"({values}).groupby({self._table}[{self._key}])"

    def _is_item(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id == self._item

    def _column(self, node: ast.expr) -> str:
        match node:
            case (
                ast.Subscript(value=owner, slice=ast.Constant(value=str(name))) | ast.Attribute(value=owner, attr=name)
            ):
                return name if self._is_item(owner) and name not in _NOT_COLUMNS else ""
        return ""
