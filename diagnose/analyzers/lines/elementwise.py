"""Rewrites an expression on single values as one on whole arrays or columns, where NumPy or pandas has that form."""

import ast
from collections.abc import Callable
from copy import deepcopy
from functools import reduce

from diagnose.analyzers.lines.match import called_name, names_in
from diagnose.analyzers.source import Statement, parameters

_SAME_IN_NUMPY = frozenset(
    "abs sqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot floor ceil trunc radians degrees isnan "
    "isfinite fabs round".split()
)
_RENAMED = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "pow": "power"}
_ONLY_IN_NUMPY = frozenset("interp clip where sign square minimum maximum rint digitize searchsorted".split())
_NUMPY_NAMES = _SAME_IN_NUMPY | _ONLY_IN_NUMPY | frozenset(_RENAMED.values())
_TEXT_METHODS = frozenset("lower upper strip lstrip rstrip startswith endswith replace zfill title".split())
_SAME_IN_PANDAS = frozenset("to_datetime to_timedelta to_numeric isna isnull notna notnull".split())
_DATE_PARTS = frozenset("year quarter month day hour minute second dayofweek dayofyear days".split())
_DEEPEST_CALL = 3

Whole = Callable[[ast.expr], str | None]
"""For an expression that is one element, the code of all of them."""


class NoWholeForm(Exception):
    pass


class Rewriter:
    def __init__(self, statement: Statement, whole: Whole, is_pandas: bool = False) -> None:
        self._statement, self._whole, self._is_pandas = statement, whole, is_pandas

    def code(self, node: ast.expr) -> str:
        return ast.unparse(_parse(self._rewrite(node, 0)))

    def _rewrite(self, node: ast.expr, depth: int) -> str:
        """In brackets, which `code` drops where they are not needed."""
        if whole := self._whole(node):
            return f"({whole})"
        if not self._varies(node):
            if any(isinstance(each, ast.Call) and called_name(each) not in _NUMPY_NAMES for each in ast.walk(node)):
                raise NoWholeForm  # It may give another value each time, as a random number does.
            return f"({ast.unparse(node)})"

        def part(child: ast.expr) -> str:
            return self._rewrite(child, depth)

        def truth(child: ast.expr) -> str:
            """`&`, `|` and `~` work on the bits of a number."""
            if isinstance(child, ast.BoolOp):
                return f"({(' & ' if isinstance(child.op, ast.And) else ' | ').join(map(truth, child.values))})"
            if _is_test(child):
                return part(child)
            return f"{part(child)}.astype(bool)" if self._varies(child) else f"bool({part(child)})"

        match node:
            case ast.BinOp(left=left, op=operator, right=right) if not isinstance(operator, ast.MatMult):
                return f"({ast.unparse(ast.BinOp(_parse(part(left)), operator, _parse(part(right))))})"
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return f"(~{truth(operand)})"
            case ast.UnaryOp(op=operator, operand=operand):
                return f"({ast.unparse(ast.UnaryOp(operator, _parse(part(operand))))})"
            case ast.BoolOp() if _is_test(node):  # `a or 0` gives a value, and has no such form.
                return truth(node)
            case ast.Compare(left=left, ops=[ast.In()], comparators=[pool]) if self._is_pandas and self._whole(left):
                return f"{part(left)}.isin({ast.unparse(pool)})"
            case ast.Compare(left=left, ops=[ast.NotIn()], comparators=pools) if self._is_pandas and self._whole(left):
                return f"(~{part(ast.Compare(left, [ast.In()], pools))})"
            case ast.Attribute(value=value, attr=name) if self._is_pandas and name in _DATE_PARTS:
                return f"{part(value)}.dt.{name}"
            case ast.Compare(left=left, ops=operators, comparators=others):
                if not any(isinstance(each, ast.In | ast.NotIn | ast.Is | ast.IsNot) for each in operators):
                    sides = [_parse(part(each)) for each in (left, *others)]
                    tests = (ast.Compare(sides[at], [each], [sides[at + 1]]) for at, each in enumerate(operators))
                    return f"({' & '.join(f'({ast.unparse(test)})' for test in tests)})"
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return f"np.where({truth(test)}, {part(body)}, {part(otherwise)})"
            case ast.Subscript(value=ast.Name(id=table), slice=key) if self._is_pandas and self._whole(key):
                if not self._whole(node.value):
                    return f"{part(key)}.map({table})"
            case ast.Call():
                return self._call(node, depth)
        raise NoWholeForm

    def _call(self, node: ast.Call, depth: int) -> str:
        name = called_name(node)
        if isinstance(node.func, ast.Name) and (function := function_named(self._statement, name)):
            if depth >= _DEEPEST_CALL or node.keywords or len(node.args) != len(parameters(function)):
                raise NoWholeForm
            arguments = dict(zip(parameters(function), node.args, strict=True))
            return self._rewrite(substituted(as_expression(function.body), arguments), depth + 1)
        given = [self._rewrite(each, depth) for each in node.args]
        listed = ", ".join([*given, *map(ast.unparse, node.keywords)])
        owner = ast.unparse(node.func.value) if isinstance(node.func, ast.Attribute) else ""
        if owner in ("", "math", "np", "numpy"):
            if name in _NUMPY_NAMES or name in _RENAMED:
                return f"np.{_RENAMED.get(name, name)}({listed})"
            if not owner and name in ("min", "max") and len(given) > 1:
                return reduce(lambda left, right: f"np.{name}imum({left}, {right})", given)
            if not owner and name in ("int", "float") and len(given) == 1:
                return f"{given[0]}.astype({name})"
        elif self._is_pandas and isinstance(node.func, ast.Attribute):
            if owner in ("pd", "pandas") and name in _SAME_IN_PANDAS:
                return f"{owner}.{name}({listed})"
            if name in _TEXT_METHODS:
                return f"{self._rewrite(node.func.value, depth)}.str.{name}({listed})"
            if name == "get" and given and not self._varies(node.func.value) and self._varies(node.args[0]):
                return f"{given[0]}.map({owner})" + "".join(f".fillna({default})" for default in given[1:])
        raise NoWholeForm

    def _varies(self, node: ast.expr) -> bool:
        return any(isinstance(each, ast.expr) and self._whole(each) for each in ast.walk(node))


def _is_test(node: ast.expr) -> bool:
    """Whether it gives True or False."""
    match node:
        case ast.BoolOp(values=values):
            return all(map(_is_test, values))
        case ast.Call():
            return called_name(node).startswith(("is", "not", "has_", "startswith", "endswith"))
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def function_named(statement: Statement, name: str) -> ast.FunctionDef | None:
    nodes = (each.node for each in statement.definitions(name))
    return next((node for node in nodes if isinstance(node, ast.FunctionDef)), None)


def function_body(statement: Statement, function: ast.AST | None) -> tuple[list[str], ast.expr] | None:
    """A function's parameters, and what it returns."""
    if isinstance(function, ast.Name):
        function = function_named(statement, function.id) or function
    match function:
        case ast.Lambda(args=arguments, body=body):
            return [each.arg for each in arguments.args], body
        case ast.FunctionDef(body=statements):
            try:
                return parameters(function), as_expression(statements)
            except NoWholeForm:
                return None
        case ast.Name() | ast.Attribute():
            return ["value"], ast.Call(function, [ast.Name("value", ast.Load())], [])
    return None


def body_run_by(statement: Statement, call: ast.Call) -> ast.FunctionDef | None:
    """The user's function that `call` runs: of a class, its `__init__`."""
    if not isinstance(call.func, ast.Name):
        return None
    classes = (each.node for each in statement.definitions(call.func.id) if isinstance(each.node, ast.ClassDef))
    methods = (node for each in classes for node in each.body if isinstance(node, ast.FunctionDef))
    return next((node for node in methods if node.name == "__init__"), function_named(statement, call.func.id))


def as_expression(body: list[ast.stmt]) -> ast.expr:
    """What a function of assignments, `if` and `return` returns."""
    match body:
        case [ast.Return(value=ast.expr() as value), *_]:
            return value
        case [ast.Expr(value=ast.Constant()), *rest]:
            return as_expression(rest)
        case [ast.Assign(targets=[ast.Name(id=name)], value=value), *rest]:
            return substituted(as_expression(rest), {name: value})
        case [ast.AugAssign(target=ast.Name(id=name), op=operator, value=value), *rest]:
            return substituted(as_expression(rest), {name: ast.BinOp(ast.Name(name, ast.Load()), operator, value)})
        case [ast.If(test=test, body=then, orelse=otherwise), *rest] if len(body) < _LONGEST_BRANCHING:
            return ast.IfExp(test, as_expression([*then, *rest]), as_expression([*otherwise, *rest]))
    raise NoWholeForm


_LONGEST_BRANCHING = 10  # Each `if` may double the expression.
_MOST_NODES = 2_000


def substituted(node: ast.expr, values: dict[str, ast.expr]) -> ast.expr:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            return deepcopy(values.get(name.id, name))

    if sum(1 for _ in ast.walk(node)) > _MOST_NODES:
        raise NoWholeForm
    changed: ast.expr = Substitution().visit(deepcopy(node)) if names_in(node) & values.keys() else node
    return changed


def _parse(code: str) -> ast.expr:
    try:
        return ast.parse(code, mode="eval").body
    except SyntaxError:
        raise NoWholeForm from None
