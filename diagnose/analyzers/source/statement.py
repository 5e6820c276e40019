"""The statement at a place: what it calls, what surrounds it, and where its names come from."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.source.call import Call
from diagnose.analyzers.source.excerpt import Excerpt, Node, parsed, parsed_line
from diagnose.recording.model import Run
from diagnose.recording.place import Place

Function = ast.FunctionDef | ast.AsyncFunctionDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def statement_at(run: Run, place: Place | None) -> Statement | None:
    """None where the source was not recorded."""
    if place is None:
        return None
    excerpt = parsed(run.excerpts.get(place.file, ""))
    if excerpt and (node := excerpt.statement_on(place.line)):
        return Statement(excerpt, node, place)
    line = run.sources.get(place.file, {}).get(place.line)
    excerpt = parsed_line(line.text, place.line) if line else None
    if excerpt and (node := excerpt.statement_on(place.line)):
        return Statement(excerpt, node, place, has_context=False)
    return None


def call_at(run: Run, place: Place | None, *names: str) -> Call | None:
    statement = statement_at(run, place)
    return statement.call(*names) if statement else None


class Statement(Struct, frozen=True):
    excerpt: Excerpt
    node: ast.stmt
    place: Place
    """The line that was asked for, which may lie inside a statement of several lines."""
    has_context: bool = True
    """False where only the line was recorded: then it may lie in a loop or a `with` block that is not seen."""

    @property
    def text(self) -> str:
        """On one line. Of a compound statement, its header."""
        return self.excerpt.text(self.excerpt.own_span(self.node))

    def text_of(self, node: Node | None) -> str:
        return self.excerpt.text(self.excerpt.span(node)) if node else ""

    def with_replaced(self, node: Node, code: str) -> str:
        return self.with_all_replaced({node: code})

    def with_all_replaced(self, changes: Mapping[Node, str]) -> str:
        spans = {self.excerpt.span(node): code for node, code in changes.items()}
        return self.excerpt.text(self.excerpt.own_span(self.node), spans)

    @property
    def target(self) -> str:
        """What it assigns to, or names with `as`; empty if nothing."""
        match self.node:
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
                return self.text_of(target)
            case ast.With(items=[*_, last]):
                return self.text_of(last.optional_vars)
        return ""

    @property
    def expressions(self) -> list[ast.expr]:
        """Outermost first. Of a compound statement, those in its header."""
        return self.excerpt.own_expressions(self.node)

    @property
    def calls(self) -> list[Call]:
        """In the order of `expressions`."""
        return [Call(self.excerpt, self.node, node) for node in self.expressions if isinstance(node, ast.Call)]

    def call(self, *names: str) -> Call | None:
        """The outermost call of one of `names`, or of any. One whose name is on the line of `place` comes first."""
        calls = [call for call in self.calls if not names or call.name in names]
        return min(calls, key=lambda call: call.node.func.end_lineno != self.place.line, default=None)

    @property
    def function(self) -> Function | None:
        return next((node for node in self.excerpt.ancestors(self.node) if isinstance(node, Function)), None)

    @property
    def enclosing(self) -> list[Statement]:
        """The compound statements around it in its function, innermost first."""
        ancestors = takewhile(lambda node: not isinstance(node, Function), self.excerpt.ancestors(self.node))
        return [self.at(node) for node in ancestors if isinstance(node, ast.stmt)]

    @property
    def loops(self) -> list[Statement]:
        """The `for` and `while` statements around it in its function, innermost first."""
        return [each for each in self.enclosing if isinstance(each.node, ast.For | ast.AsyncFor | ast.While)]

    def repeats(self, node: ast.AST) -> bool:
        """Whether `node` lies in a loop or a comprehension."""
        return bool(self.loops) or any(isinstance(each, Comprehension) for each in self.excerpt.ancestors(node))

    @property
    def previous(self) -> Statement | None:
        """The statement just before it, in the body of the same block."""
        body = getattr(next(iter(self.excerpt.ancestors(self.node)), None), "body", [])
        return self.at(body[body.index(self.node) - 1]) if self.node in body[1:] else None

    def at(self, node: ast.stmt) -> Statement:
        """Another statement of the same file."""
        functions = (each.name for each in self.excerpt.ancestors(node) if isinstance(each, Function))
        return Statement(
            self.excerpt, node, replace(self.place, line=node.lineno, function=next(functions, "<module>"))
        )

    def holding(self, node: ast.expr) -> Statement:
        """The statement of the same file that `node` is a part of."""
        return self.at(next(each for each in self.excerpt.ancestors(node) if isinstance(each, ast.stmt)))

    @property
    def reads_of_target(self) -> list[ast.Name]:
        """Where its function, or else its file, reads the name that it assigns."""
        nodes = ast.walk(self.function or self.excerpt.tree)
        names = (node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
        return [node for node in names if node.id == self.target]

    def definitions(self, name: str) -> list[Statement]:
        """What gives `name` a value in the nearest scope that has it: assignments, imports, `with`, `for`, `def`.

        Empty for a parameter.
        """
        for scope in self.excerpt.ancestors(self.node):
            if isinstance(scope, Function | ast.Module):
                found = [self.at(node) for node in _binders(scope).get(name, ())]
                if found or name in parameters(scope):
                    return found
        return []

    def definition(self, name: str) -> Statement | None:
        """The last of `definitions` above this statement; else the first, as a function may use a later global."""
        found = [each for each in self.definitions(name) if each.node is not self.node]
        above = [each for each in found if each.node.lineno < self.node.lineno]
        return next(iter(above[-1:] or found), None)

    def constant(self, node: ast.expr | None) -> object:
        """The value of a literal, or of a name that is assigned one once. None if it is not known."""
        if isinstance(node, ast.Name):
            match [each.node for each in self.definitions(node.id)]:
                case [ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=value)]:
                    node = value
        try:
            return ast.literal_eval(node) if node else None
        except (ValueError, TypeError):
            return None


def parameters(scope: Function | ast.Module) -> list[str]:
    if isinstance(scope, ast.Module):
        return []
    return [each.arg for each in (*scope.args.posonlyargs, *scope.args.args, *scope.args.kwonlyargs)]


@lru_cache(maxsize=512)
def _binders(scope: Function | ast.Module) -> dict[str, list[ast.stmt]]:
    """By name, in order."""
    found: dict[str, list[ast.stmt]] = {}
    for node in _statements_of(scope):
        for name in _bound_by(node):
            found.setdefault(name, []).append(node)
    return found


def _statements_of(parent: ast.AST) -> Iterator[ast.stmt]:
    """All in one scope, in order."""
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, Function | ast.ClassDef | ast.expr):
            yield from _statements_of(child)


def _bound_by(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {alias.asname or alias.name.partition(".")[0] for alias in aliases}
        case ast.Assign():
            targets = node.targets
        case ast.AnnAssign() | ast.AugAssign() | ast.For():
            targets = [node.target]
        case ast.With(items=items):
            targets = [item.optional_vars for item in items if item.optional_vars]
        case _:
            return set()
    names = (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}
