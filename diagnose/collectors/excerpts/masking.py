"""Takes secrets, comments and long texts out of source code. It changes whole literals, so the code still parses."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from itertools import pairwise

from diagnose.collectors.excerpts.splicing import Splice, end_of, line_breaks_in, spliced, start_of
from diagnose.recording.secrets import MASK, is_secret, mask

MAX_STRING_CHARACTERS = 200  # A longer one is data or a query, not a setting.
# A key under a harmless name: a long run of letters and digits, which no word or file name has.
_OPAQUE = re.compile(r"(?=[A-Za-z+]*\d)(?=[\d+]*[A-Za-z])[A-Za-z\d+]{20,}")


def mask_source(text: str, tree: ast.Module) -> str:
    return spliced(text, [*_literals(tree, is_named_secret=False), *_comments(text)])


def _comments(text: str) -> Iterator[Splice]:
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            line, column = token.start
            before = text.split("\n", line)[line - 1][:column]
            yield Splice((line, len(before.rstrip().encode())), (line, len((before + token.string).encode())), "")


def _literals(node: ast.AST, is_named_secret: bool) -> Iterator[Splice]:
    if isinstance(node, ast.Constant | ast.JoinedStr):
        if replacement := _replacement(node, is_named_secret):
            breaks = line_breaks_in(node)
            yield Splice(start_of(node), end_of(node), f"({replacement}{breaks})" if breaks else replacement)
        return
    secrets = {value for name, value in _named_values(node) if _names_a_secret(name)}
    for child in ast.iter_child_nodes(node):
        yield from _literals(child, is_named_secret or child in secrets)


def _replacement(node: ast.Constant | ast.JoinedStr, is_named_secret: bool) -> str | None:
    if isinstance(node, ast.Constant) and not isinstance(node.value, str | bytes):
        return None
    literal = ast.unparse(node)
    is_long = len(literal) > MAX_STRING_CHARACTERS or bool(line_breaks_in(node))
    if is_named_secret or is_long or mask(literal) != literal or _OPAQUE.search(literal):
        return f'"{MASK}"'
    return None


def _named_values(node: ast.AST) -> list[tuple[ast.AST | str | None, ast.AST | None]]:
    """Each child that has a name, after that name."""
    match node:
        case ast.Assign(targets=targets, value=value):
            return [(target, value) for target in targets]
        case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr():
            return [(node.target, node.value)]
        case ast.keyword(arg=name, value=value):
            return [(name, value)]
        case ast.Dict(keys=keys, values=values):
            return list(zip(keys, values, strict=True))
        case ast.Compare(left=left, comparators=others):
            return [(left, other) for other in others]
        case ast.Call(args=items) | ast.Tuple(elts=items) | ast.List(elts=items):
            return list(pairwise(items))
        case ast.arguments():
            positional = zip(reversed([*node.posonlyargs, *node.args]), reversed(node.defaults), strict=False)
            return [*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]
    return []


def _names_a_secret(name: ast.AST | str | None) -> bool:
    match name:
        case str(word) | ast.Name(id=word) | ast.Attribute(attr=word) | ast.arg(arg=word) | ast.Constant(str(word)):
            return is_secret(word)
        case ast.Subscript(slice=key):
            return _names_a_secret(key)
        case ast.Tuple(elts=names):
            return any(map(_names_a_secret, names))
    return False
