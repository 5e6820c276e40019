"""A loop of the user's over the elements of a NumPy array, whose passes do not depend on each other."""

import ast
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import TypeVar

from diagnose.analyzers.lines.elementwise import NoWholeForm, Rewriter
from diagnose.analyzers.lines.match import Match, called_name, names_in, saving
from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Statement

_SAVED = 0.95
_Loop = ast.For | ast.comprehension
_Node = TypeVar("_Node", bound=ast.AST)


def find(profile: Profile) -> Iterator[Match]:
    loops: dict[ast.stmt, tuple[Statement, dict[Seen, None]]] = {}
    for site in profile.sites:
        own = [site.statement] if isinstance(site.statement.node, ast.For) else site.statement.loops[:1]
        for statement in {each.node: each for each in (site.statement, *own)}.values():
            loops.setdefault(statement.node, (statement, {}))[1].update(dict.fromkeys(site.seen))
    for statement, seen in loops.values():
        try:
            arrays, code = _whole_form(profile, statement)
        except NoWholeForm:
            continue
        yield Match(
            action="vectorize",
            title="A Python loop goes through an array element by element",
            place=statement.at(statement.node).place,
            why=f"The loop takes the elements of `{arrays[0]}` one at a time. NumPy does the same to a whole array "
            "in compiled code.",
            fix="Replace the loop with operations on whole arrays.",
            code=code,
            gains=saving(_SAVED, seen),
        )


def _whole_form(profile: Profile, statement: Statement) -> tuple[list[str], list[str]]:
    """The arrays that it walks, and the code that replaces it."""
    if isinstance(statement.node, ast.For):
        nest: list[_Loop] = [statement.node]
        for outer in statement.loops[:1]:
            if isinstance(outer.node, ast.For) and outer.node.body == [statement.node]:
                nest.insert(0, outer.node)
        for loops in (nest, nest[-1:]):
            try:
                elements = _Elements(profile, statement, loops)
                body = [elements.normalized(each) for each in statement.node.body]
                return elements.checked(_Body(statement, elements, body).lines())
            except NoWholeForm:
                continue
    for node in statement.expressions:
        match node:
            case ast.ListComp(elt=value, generators=[loop]) | ast.GeneratorExp(elt=value, generators=[loop]):
                elements = _Elements(profile, statement, [loop])
                rewriter = Rewriter(statement, elements.whole)
                code = rewriter.code(elements.normalized(value))
                for test in loop.ifs[:1]:
                    code = (
                        f"np.count_nonzero({rewriter.code(test)})"
                        if code == "1"
                        else f"({code})[{rewriter.code(test)}]"
                    )
                outer_call = next(statement.excerpt.ancestors(node))
                if isinstance(outer_call, ast.Call) and outer_call.args == [node] and len(loop.ifs) < 2:
                    name = called_name(outer_call)
                    code = code if name in ("array", "asarray") or "count_nonzero" in code else f"np.{name}({code})"
                    if name in ("array", "asarray", "sum", "min", "max", "any", "all", "mean"):
                        return elements.checked([statement.with_replaced(outer_call, code)])
                elif isinstance(node, ast.ListComp) and len(loop.ifs) < 2:
                    return elements.checked([statement.with_replaced(node, code)])
    raise NoWholeForm


def _indexes(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


class _Elements:
    """Tells which expressions in a loop are single elements, and of what."""

    def __init__(self, profile: Profile, statement: Statement, loops: list[_Loop]) -> None:
        self._profile, self._statement = profile, statement
        self.arrays: list[str] = []
        self.values: dict[str, str] = {}
        """Names that hold one element in each pass, and the code for all of them."""
        self._ranges: dict[str, list[ast.expr]] = {}
        self._rows: dict[str, str] = {}
        """Names that hold one row of a matrix in each pass, and the matrix."""
        for loop in loops:
            self._bind(loop.target, loop.iter)

    def normalized(self, node: _Node) -> _Node:
        """With `a[i, j]` for `a[i][j]`. Refuses code that works on whole arrays in each pass."""
        node = deepcopy(node)
        for each in reversed(list(ast.walk(node))):
            if isinstance(each, ast.Subscript) and isinstance(each.value, ast.Subscript):
                if (self._dimensions(each.value.value) or 0) > 1:
                    each.slice = ast.Tuple([*_indexes(each.value), *_indexes(each)], ast.Load())
                    each.value = each.value.value
        if self._uses_whole_array(node):
            raise NoWholeForm
        return node

    def _uses_whole_array(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Name(id="len")) | ast.Attribute(attr="shape" | "size"):
                return False
            case ast.Subscript(value=array) if dimensions := self._dimensions(array):
                return sum(not isinstance(each, ast.Slice) for each in _indexes(node)) < dimensions
            case ast.expr() if self._dimensions(node) or ast.unparse(node) in self._rows:
                return True
        return any(map(self._uses_whole_array, ast.iter_child_nodes(node)))

    def _dimensions(self, node: ast.expr) -> int | None:
        match node:
            case ast.Attribute(value=array, attr="flat") | ast.Call(ast.Attribute(array, "ravel" | "flatten"), []):
                return 1 if self._dimensions(array) else None
            case ast.Attribute(value=column, attr="values") | ast.Call(ast.Attribute(column, "to_numpy"), []):
                return 1 if self._profile.is_column(self._statement, column) else None
        return self._profile.dimensions(self._statement, ast.unparse(node))

    def checked(self, code: list[str]) -> tuple[list[str], list[str]]:
        if not self.arrays:
            raise NoWholeForm
        return self.arrays, code

    def whole(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name(id=name) if name in self._ranges:
                if len(self._ranges) > 1:
                    raise NoWholeForm
                return f"np.arange({', '.join(map(ast.unparse, self._ranges[name]))})"
            case ast.Name(id=name):
                return self.values.get(name)
            case ast.Subscript(value=array, slice=index) if names_in(index) & self._ranges.keys():
                name, indexes = ast.unparse(array), _indexes(node)
                counters = [each for part in indexes for each in names_in(part) & self._ranges.keys()]
                if self._profile.dimensions(self._statement, name) != len(indexes) or counters != list(self._ranges):
                    raise NoWholeForm
                self.arrays.append(name)
                slices = ", ".join(map(self._slice, indexes))
                return f"{name}[{slices}]" if slices.strip(":, ") else name
        return None

    def _slice(self, index: ast.expr) -> str:
        match index:
            case ast.Name(id=counter) | ast.BinOp(ast.Name(id=counter), ast.Add() | ast.Sub(), ast.Constant()):
                if counter in self._ranges:
                    shift = ast.unparse(index).removeprefix(counter)
                    *starts, stop = map(ast.unparse, self._ranges[counter])
                    if not starts and not shift and (stop.startswith("len(") or ".shape[" in stop or ".size" in stop):
                        return ":"
                    return f"{''.join(starts) or 0}{shift}:{stop}{shift}"
        if names_in(index) & self._ranges.keys():
            raise NoWholeForm
        return ast.unparse(index)

    def _bind(self, target: ast.expr, source: ast.expr) -> None:
        match target, source:
            case ast.Name(id=counter), ast.Call(func=ast.Name(id="range"), args=[_] | [_, _] as bounds):
                self._ranges[counter] = list(bounds)
            case ast.Tuple(elts=[ast.Name(id=counter), item]), ast.Call(func=ast.Name(id="enumerate"), args=[items]):
                self._ranges[counter] = [ast.Call(ast.Name("len", ast.Load()), [items], [])]
                self._bind(item, items)
            case ast.Tuple(elts=items), ast.Call(func=ast.Name(id="zip"), args=sources) if len(items) == len(sources):
                for item, each in zip(items, sources, strict=True):
                    self._bind(item, each)
            case ast.Name(id=name), ast.Name(id=row) if row in self._rows:
                self.values[name] = f"{self._rows[row]}.ravel()"
                self.arrays.append(self._rows[row])
            case ast.Name(id=name), _ if self._dimensions(source) == 2:
                self._rows[name] = ast.unparse(source)
            case ast.Name(id=name), _ if self._dimensions(source) == 1:
                self.values[name] = re.sub(r"\.flat$", ".ravel()", ast.unparse(source))
                self.arrays.append(self.values[name])
            case _:
                raise NoWholeForm


class _Body:
    """Rewrites a loop's statements, and refuses one that needs what an earlier pass left."""

    def __init__(self, statement: Statement, elements: _Elements, body: list[ast.stmt]) -> None:
        self._elements, self._body = elements, body
        self._rewriter = Rewriter(statement, elements.whole)
        nodes = [node for each in body for node in ast.walk(each)]
        self._changed = {name for each in body for name in names_in(each, ast.Store)}
        subscripts = [node for node in nodes if isinstance(node, ast.Subscript)]
        for written in (node for node in subscripts if isinstance(node.ctx, ast.Store)):
            same_array = (each for each in subscripts if ast.unparse(each.value) == ast.unparse(written.value))
            if any(ast.unparse(each) != ast.unparse(written) for each in same_array):
                raise NoWholeForm

    def lines(self) -> list[str]:
        return [line for node in self._body for line in self._rewrite(node, "")]

    def _code(self, node: ast.expr) -> str:
        if names_in(node) & self._changed - self._elements.values.keys():
            raise NoWholeForm
        return self._rewriter.code(node)

    def _rewrite(self, node: ast.stmt, mask: str) -> list[str]:
        """`mask` tells the elements for which the statement runs."""
        match node:
            case ast.If(
                ast.Compare(value, [ast.Gt() | ast.Lt() as order], [ast.Name(id=best)]),
                [ast.Assign([ast.Name(id=name)], kept)],
                [],
            ) if not mask and name == best and ast.dump(kept) == ast.dump(value):
                extreme = "max" if isinstance(order, ast.Gt) else "min"
                return [f"{name} = {extreme}({name}, np.{extreme}({self._code(value)}))"]
            case ast.Assign(
                [ast.Name(id=name)], ast.Call(ast.Name(id="max" | "min" as extreme), [ast.Name(id=best), value])
            ) if not mask and name == best and name not in self._elements.values:
                return [f"{name} = {extreme}({name}, np.{extreme}({self._code(value)}))"]
            case ast.Assign([ast.Name(id=name) as total], ast.BinOp(ast.Name(id=old), ast.Add(), value)) if (
                name == old and name not in self._elements.values
            ):
                return self._rewrite(ast.AugAssign(total, ast.Add(), value), mask)
            case ast.If(test=test, body=then, orelse=otherwise):
                holds, outer = f"({self._code(test)})", f"{mask} & " if mask else ""
                branches = [(each, f"{outer}{holds}") for each in then] + [(e, f"{outer}~{holds}") for e in otherwise]
                return [line for each, inner in branches for line in self._rewrite(each, inner)]
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if not mask:
                line = f"{name} = {self._code(value)}"
                self._elements.values[name] = name
                return [line]
            case ast.Assign(targets=[ast.Subscript() as target], value=value) if self._elements.whole(target):
                whole = self._code(target)
                code = f"np.where({mask}, {self._code(value)}, {whole})" if mask else self._code(value)
                return [f"{whole if whole.endswith(']') else f'{whole}[:]'} = {code}"]
            case ast.AugAssign(target=ast.Subscript() as target, op=operator, value=value):
                return self._rewrite(ast.Assign([target], ast.BinOp(target, operator, value), lineno=0), mask)
            case ast.AugAssign(target=ast.Name(id=name), op=ast.Add(), value=value) if (
                name not in self._elements.values
            ):
                code = f"np.where({mask}, {self._code(value)}, 0)" if mask else self._code(value)
                return [f"{name} += np.sum({ast.unparse(ast.parse(code))})"]
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append"), args=[value])):
                if sum(name in names_in(each) for each in self._body) == 1 and " & " not in mask and "~" not in mask:
                    return [
                        f"{name}.extend(({self._code(value)})[{mask}])"
                        if mask
                        else f"{name}.extend({self._code(value)})"
                    ]
        raise NoWholeForm
