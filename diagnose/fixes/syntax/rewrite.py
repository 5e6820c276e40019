"""Collects changes to one file. New code is given as text, and takes on the file's indentation and line endings."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.syntax import imports, nodes
from diagnose.fixes.syntax.imports import TWO_BLANK_LINES
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.source import Source


def statements(text: str) -> list[Statement]:
    return list(cst.parse_module(text + "\n").body)


class Rewrite(cst.CSTTransformer):
    def __init__(self, source: Source) -> None:
        self._source = source
        # Each is given its node with the changes inside it made.
        self._changes: dict[cst.CSTNode, Callable[[Any], cst.CSTNode | cst.RemovalSentinel]] = {}
        self._replaced: dict[cst.CSTNode, Callable[[Any], Sequence[Statement]]] = {}
        self._before: dict[cst.CSTNode, list[Statement]] = defaultdict(list)
        self._after: dict[cst.CSTNode, list[Statement]] = defaultdict(list)
        self._definitions: dict[cst.CSTNode, list[Statement]] = defaultdict(list)
        self._imports: list[str] = []

    def swap(self, node: cst.CSTNode, new: str | cst.CSTNode | cst.RemovalSentinel) -> None:
        """For an expression, or another part of a statement."""
        made = cst.parse_expression(new) if isinstance(new, str) else new
        self._changes[node] = lambda _: made

    def unwrap(self, call: cst.Call) -> None:
        """From `f(x)` to `x`."""
        self._changes[call] = lambda updated: updated.args[0].value
        self.drop_import_of(call.func)

    def remove_item(self, item: cst.CSTNode) -> None:
        """For an argument, or an element of a tuple or list."""
        self.swap(item, cst.RemoveFromParent())
        self._changes[self._source.parent(item)] = _without_last_comma

    def replace(self, statement: Statement, new: str | Sequence[Statement]) -> None:
        """The comments above and beside the statement stay."""
        made = statements(new) if isinstance(new, str) else list(new)
        self._replaced[statement] = lambda updated: _with_comment_of(updated, made)

    def dedent(self, statement: cst.With) -> None:
        """Its block takes its place."""
        self._replaced[statement] = _block_of

    def enclose(self, statement: Statement, opening: cst.With) -> None:
        header = opening.body.header if isinstance(opening.body, cst.IndentedBlock) else cst.TrailingWhitespace()
        self._replaced[statement] = lambda updated: [
            opening.with_changes(body=cst.IndentedBlock([updated], header), leading_lines=[])
        ]

    def before(self, statement: Statement, new: str | Sequence[Statement]) -> None:
        self._before[statement] += statements(new) if isinstance(new, str) else new

    def after(self, statement: Statement, text: str) -> None:
        self._after[statement] += statements(text)

    def define(self, new: str | Sequence[Statement], user: cst.CSTNode) -> None:
        """Adds a definition at the top level, above the code that uses it."""
        self._definitions[self._source.top_level(user)] += statements(new) if isinstance(new, str) else new

    def module(self, name: str) -> str:
        """How the file names this module, which is imported if need be."""
        known, line = imports.name_for(self._source, name)
        self._imports += filter(None, [line])
        return known

    def from_import(self, module: str, name: str, instead_of: cst.BaseExpression) -> str:
        """As `module`, for a class. It takes the place of the import that `instead_of` was the only use of."""
        known, line = imports.name_for(self._source, module, name)
        if line and known == name and self._rename_import(instead_of, module, name):
            return known
        self.drop_import_of(instead_of)
        self._imports += filter(None, [line])
        return known

    def _rename_import(self, used: cst.BaseExpression, module: str, name: str) -> bool:
        if not isinstance(used, cst.Name) or len(self._source.uses(used)) != 1:
            return False
        if self._source.imported_name(used) != f"{module}.{used.value}":
            return False
        for binding in self._source.bindings(used):
            for alias in nodes.find(binding, cst.ImportAlias):
                if alias.evaluated_name == used.value:
                    self.swap(alias.name, name)
        return True

    def drop_import_of(self, used: cst.BaseExpression) -> None:
        """If this was its only use."""
        if not isinstance(used, cst.Name) or len(self._source.uses(used)) != 1:
            return
        for binding in self._source.bindings(used):
            if isinstance(binding, cst.ImportFrom) and not isinstance(binding.names, cst.ImportStar):
                kept = [each for each in binding.names if (each.evaluated_alias or each.evaluated_name) != used.value]
                if kept:
                    last = kept[-1].with_changes(comma=binding.names[-1].comma)
                    self.swap(binding, binding.with_changes(names=[*kept[:-1], last]))
                elif nodes.only_statement(self._source.statement_of(binding)):
                    self.replace(self._source.statement_of(binding), [])

    def edit(self, summary: str, at: cst.CSTNode) -> Edit:
        for line in dict.fromkeys(self._imports):
            neighbour = imports.neighbour_for(self._source.module, line)
            is_among_imports = imports.is_import(neighbour)
            (self._before if is_among_imports else self._definitions)[neighbour][:0] = statements(line)
        return Edit(summary, self._source.path, self._source.line(at), self._source.module.visit(self).bytes)

    def on_leave(  # type: ignore[override]
        self, original_node: cst.CSTNode, updated_node: cst.CSTNode
    ) -> cst.CSTNode | cst.RemovalSentinel | cst.FlattenSentinel[cst.CSTNode]:
        change = self._changes.get(original_node)
        node = change(updated_node) if change else updated_node
        changes = (self._replaced, self._before, self._after, self._definitions)
        if not isinstance(node, Statement) or not any(original_node in each for each in changes):
            return node
        bare, replace = node.with_changes(leading_lines=[]), self._replaced.get(original_node)
        new = [*self._before[original_node], *(replace(bare) if replace else [bare]), *self._after[original_node]]
        above = list(node.leading_lines)
        if definitions := self._definitions[original_node]:
            above = [*TWO_BLANK_LINES, *(line for line in above if line.comment)]
        if new:
            new[0] = new[0].with_changes(leading_lines=[*above, *new[0].leading_lines])
        spaced = [
            each if imports.is_import(each) else each.with_changes(leading_lines=TWO_BLANK_LINES)
            for each in definitions
        ]
        return cst.FlattenSentinel([*spaced, *new])


def _with_comment_of(old: Statement, new: list[Statement]) -> list[Statement]:
    if new and isinstance(old, cst.SimpleStatementLine) and isinstance(new[-1], cst.SimpleStatementLine):
        return [*new[:-1], new[-1].with_changes(trailing_whitespace=old.trailing_whitespace)]
    return new


def _block_of(statement: cst.With) -> list[Statement]:
    if isinstance(statement.body, cst.SimpleStatementSuite):
        return [cst.SimpleStatementLine(statement.body.body)]
    return [each for each in statement.body.body if isinstance(each, Statement)]


def _without_last_comma(node: cst.Call | cst.Tuple | cst.List) -> cst.CSTNode:
    field, items = ("args", node.args) if isinstance(node, cst.Call) else ("elements", node.elements)
    comma = items[-1].comma
    if isinstance(comma, cst.Comma) and "\n" in nodes.code(comma):
        return node
    return node.with_changes(**{field: [*items[:-1], items[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)]})
