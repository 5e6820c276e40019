"""Questions about one piece of syntax, whatever file it is in."""

import ast
from collections.abc import Iterator, Mapping
from typing import TypeVar

import libcst as cst

Node = TypeVar("Node", bound=cst.CSTNode)
Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
Comprehension = cst.ListComp | cst.SetComp | cst.DictComp | cst.GeneratorExp
_PLAIN_MODULE = cst.Module([])
_LONGEST_LINE = 92  # With two levels of indentation, that is the usual 100.


def walk(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    yield node
    for child in node.children:
        yield from walk(child)


def find(node: cst.CSTNode, kind: type[Node]) -> list[Node]:
    return [each for each in walk(node) if isinstance(each, kind)]


def code(node: cst.CSTNode, swaps: Mapping[cst.CSTNode, str] | None = None) -> str:
    """Its text, with the expressions in `swaps` replaced."""
    if swaps:
        node = cst.ensure_type(node.visit(_Swapper(swaps)), cst.CSTNode)  # type: ignore[type-abstract]
    return _PLAIN_MODULE.code_for_node(node)


def operand(node: cst.BaseExpression) -> str:
    """Its text, safe to put beside an operator or a comma."""
    is_closed = cst.Name | cst.Attribute | cst.Call | cst.Subscript | cst.BaseNumber | cst.BaseString
    is_bracketed = cst.List | cst.ListComp | cst.BaseDict | cst.BaseSet
    return code(node) if node.lpar or isinstance(node, is_closed | is_bracketed) else f"({code(node)})"


def last_name(node: cst.CSTNode) -> str:
    """`Pool` for `Pool`, `mp.Pool` and `mp.Pool(2)`."""
    if isinstance(node, cst.Call):
        node = node.func
    if isinstance(node, cst.Attribute):
        node = node.attr
    return node.value if isinstance(node, cst.Name) else ""


def root_name(node: cst.CSTNode) -> str:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, cst.Attribute | cst.Subscript | cst.Call):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node.value if isinstance(node, cst.Name) else ""


def is_dotted_name(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Name) or (isinstance(node, cst.Attribute) and is_dotted_name(node.value))


def receiver(call: cst.Call) -> cst.BaseExpression | None:
    return call.func.value if isinstance(call.func, cst.Attribute) else None


def calls(node: cst.CSTNode, *names: str) -> list[cst.Call]:
    return [call for call in find(node, cst.Call) if last_name(call) in names]


def literal(node: cst.CSTNode | None) -> object:
    """Its value; None if it is no literal."""
    try:
        return ast.literal_eval(code(node)) if node else None
    except (ValueError, SyntaxError, TypeError):
        return None


def number(value: int) -> str:
    return f"{value:_}" if value >= 10_000 else str(value)


def wrapped(start: str, arguments: list[str]) -> str:
    """A call on one line if that is short, else with a line for each argument."""
    line = f"{start}({', '.join(arguments)})"
    if len(line) <= _LONGEST_LINE:
        return line
    return "\n".join([f"{start}(", *(f"    {each}," for each in arguments), ")"])


def only_statement(statement: cst.CSTNode) -> cst.BaseSmallStatement | None:
    is_single = isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1
    return statement.body[0] if is_single and isinstance(statement, cst.SimpleStatementLine) else None


def assignment(statement: cst.CSTNode) -> tuple[str, cst.BaseExpression] | None:
    """The name and the value, if the statement is `name = value`."""
    match only_statement(statement):
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))], value=value):
            return name, value
        case cst.AnnAssign(target=cst.Name(value=name), value=cst.BaseExpression() as value):
            return name, value
    return None


def positional(call: cst.Call) -> list[cst.BaseExpression]:
    return [arg.value for arg in call.args if not arg.keyword and not arg.star]


def argument(call: cst.Call, keyword: str, position: int | None = None) -> cst.BaseExpression | None:
    for arg in call.args:
        if arg.keyword and arg.keyword.value == keyword:
            return arg.value
    given = positional(call)
    return given[position] if position is not None and position < len(given) else None


def has_stars(call: cst.Call) -> bool:
    return any(arg.star for arg in call.args)


def argument_code(arg: cst.Arg, value: str | None = None) -> str:
    """Without its comma."""
    keyword = f"{arg.keyword.value}=" if arg.keyword else ""
    return f"{arg.star}{keyword}{value or code(arg.value)}"


def with_arguments(call: cst.Call, **values: str | None) -> cst.Call:
    """The call with these keyword arguments set, or removed where the value is None."""
    args = list(call.args)
    for keyword, value in values.items():
        index = next((i for i, arg in enumerate(args) if arg.keyword and arg.keyword.value == keyword), None)
        if value is not None and index is not None:
            args[index] = args[index].with_changes(value=cst.parse_expression(value))
        elif value is not None:
            args = _appended(call, args, cst.ensure_type(cst.parse_expression(f"f({keyword}={value})"), cst.Call))
        elif index is not None:
            gone = args.pop(index)
            if args and index == len(args):
                args[-1] = args[-1].with_changes(comma=gone.comma, whitespace_after_arg=gone.whitespace_after_arg)
    return call.with_changes(args=args)


def _appended(call: cst.Call, args: list[cst.Arg], more: cst.Call) -> list[cst.Arg]:
    """The new argument takes over how the last one ended, so that a call with a line for each argument stays so."""
    if not args:
        return list(more.args)
    *others, last = args
    new = more.args[0].with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    gap: cst.BaseParenthesizableWhitespace = cst.SimpleWhitespace(" ")
    if isinstance(last.comma, cst.Comma) and isinstance(call.whitespace_before_args, cst.ParenthesizedWhitespace):
        gap = cst.ParenthesizedWhitespace(indent=True, last_line=call.whitespace_before_args.last_line)
    value = last.value
    if isinstance(value, cst.GeneratorExp) and not value.lpar:
        value = value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    comma = cst.Comma(whitespace_after=gap)
    return [*others, last.with_changes(value=value, comma=comma, whitespace_after_arg=cst.SimpleWhitespace("")), new]


class _Swapper(cst.CSTTransformer):
    def __init__(self, swaps: Mapping[cst.CSTNode, str]) -> None:
        self._swaps = swaps

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        if original_node in self._swaps:
            return cst.parse_expression(self._swaps[original_node])
        return updated_node
