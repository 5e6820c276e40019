"""One file of the user's: where each node is, and what its names stand for."""

import re
from collections.abc import Iterator
from pathlib import Path

import libcst as cst
from libcst import metadata

from diagnose.fixes.syntax import nodes
from diagnose.fixes.syntax.nodes import Node, Statement

_MOST_HOPS = 5  # Of names that stand for names; it also ends `a = b; b = a`.


class Source:
    def __init__(self, path: Path, content: bytes) -> None:
        """Raises `libcst.ParserSyntaxError` for what is not Python."""
        self.path, self.content = path, content
        wrapper = metadata.MetadataWrapper(cst.parse_module(content), unsafe_skip_copy=True)
        self.module = wrapper.module
        self._parents = wrapper.resolve(metadata.ParentNodeProvider)
        self._positions = wrapper.resolve(metadata.PositionProvider)
        self._scopes = wrapper.resolve(metadata.ScopeProvider)
        self._contexts = wrapper.resolve(metadata.ExpressionContextProvider)
        self._nodes = list(nodes.walk(self.module))

    def find(self, kind: type[Node]) -> list[Node]:
        return [node for node in self._nodes if isinstance(node, kind)]

    def calls(self, *names: str) -> list[cst.Call]:
        return [call for call in self.find(cst.Call) if nodes.last_name(call) in names]

    def line(self, node: cst.CSTNode) -> int:
        return self._positions[node].start.line

    def covers(self, node: cst.CSTNode, line: int) -> bool:
        return self._positions[node].start.line <= line <= self._positions[node].end.line

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents[node]

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node is not self.module:
            node = self._parents[node]
            yield node

    def is_within(self, node: cst.CSTNode, outer: cst.CSTNode) -> bool:
        return node is outer or outer in self.ancestors(node)

    def statement_of(self, node: cst.CSTNode) -> Statement:
        """The nearest one that stands in a block, so not an `elif`."""
        return next(
            each
            for each in (node, *self.ancestors(node))
            if isinstance(each, Statement) and isinstance(self.parent(each), cst.IndentedBlock | cst.Module)
        )

    def statement_at(self, line: int) -> Statement | None:
        found = [node for node in self._nodes if isinstance(node, Statement) and self.covers(node, line)]
        return self.statement_of(found[-1]) if found else None

    def at(self, line: int, kind: type[Node]) -> list[Node]:
        """Those of the statement on that line, without the block below it."""
        statement = self.statement_at(line)
        return [n for n in nodes.find(statement, kind) if self.statement_of(n) is statement] if statement else []

    def siblings(self, statement: Statement) -> list[Statement]:
        block = self.parent(statement)
        return [each for each in block.children if isinstance(each, Statement)]

    def top_level(self, node: cst.CSTNode) -> Statement:
        return next(each for each in self.module.body if self.is_within(node, each))

    def function_of(self, node: cst.CSTNode) -> cst.FunctionDef | cst.Module:
        return next(each for each in self.ancestors(node) if isinstance(each, cst.FunctionDef | cst.Module))

    def loops_around(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """The loops and comprehensions of its own function that repeat it, innermost first."""
        function = self.function_of(node)
        loops: list[cst.CSTNode] = []
        for each in self.ancestors(node):
            if each is function:
                break
            if isinstance(each, cst.For | cst.While) and self.is_within(node, each.body):
                loops.append(each)
            elif isinstance(each, nodes.Comprehension) and not self.is_within(node, each.for_in.iter):
                loops.append(each)
        return loops

    def context(self, node: cst.CSTNode) -> metadata.ExpressionContext | None:
        """Whether a name, attribute or item is read, written or deleted. None for a keyword's or attribute's name."""
        parent = self.parent(node)
        return None if isinstance(parent, cst.Arg) and parent.keyword is node else self._contexts.get(node)

    def bindings(self, name: cst.Name) -> list[cst.CSTNode]:
        """What gives it a value, in the order of the file: targets, parameters, imports, definitions."""
        scope = self._scopes.get(name)
        found = [each.node for each in scope[name.value] if isinstance(each, metadata.Assignment)] if scope else []
        return sorted(found, key=self.line)

    def uses(self, name: cst.Name) -> list[cst.Name]:
        """Where the same variable is read."""
        same = [each for each in self.find(cst.Name) if each.value == name.value]
        reads = [each for each in same if self.context(each) is metadata.ExpressionContext.LOAD]
        return [each for each in reads if self.bindings(each) == self.bindings(name)]

    def is_global(self, name: cst.Name) -> bool:
        scope = self._scopes.get(name)
        found = scope[name.value] if scope else set()
        return all(isinstance(each.scope, metadata.GlobalScope | metadata.BuiltinScope) for each in found)

    def imported_name(self, node: cst.CSTNode) -> str:
        """`dask.array.ones` for `da.ones`; empty for what was not imported."""
        scope = self._scopes.get(node)
        names = scope.get_qualified_names_for(node) if scope else ()
        return next((each.name for each in names if each.source is metadata.QualifiedNameSource.IMPORT), "")

    def value_of(self, expression: cst.BaseExpression) -> cst.BaseExpression:
        """What a variable or `self.attribute` was set to, if only one place sets it. Otherwise the expression."""
        for _ in range(_MOST_HOPS):
            targets = self._targets(expression)
            value = self._assigned_to(targets[0]) if len(targets) == 1 else None
            if value is None:
                break
            expression = value
        return expression

    def fresh(self, name: str) -> str:
        """`name`, or one like it, that no variable of the file has."""
        name = re.sub(r"\W+", "_", name)
        taken = {each.value for each in self.find(cst.Name) if self.context(each) or self.bindings(each)}
        return next(each for n in range(1, len(taken) + 2) if (each := f"{name}_{n}".removesuffix("_1")) not in taken)

    def _targets(self, expression: cst.BaseExpression) -> list[cst.CSTNode]:
        if isinstance(expression, cst.Name):
            return self.bindings(expression)
        written = (each for each in self.find(cst.Attribute) if self.context(each) is metadata.ExpressionContext.STORE)
        return [each for each in written if each.deep_equals(expression)]

    def _assigned_to(self, target: cst.CSTNode) -> cst.BaseExpression | None:
        parent = self.parent(target)
        match parent, self._parents.get(parent):
            case cst.AssignTarget(), cst.Assign(value=value):
                return value
            case cst.AsName(), cst.WithItem(item=value):
                return value
            case cst.AnnAssign(value=annotated), _:
                return annotated
        return None
