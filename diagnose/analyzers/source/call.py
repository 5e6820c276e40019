"""One call in the user's code. Each `with_` method gives its whole statement as it would read after a change."""

import ast
from collections.abc import Mapping

from msgspec import Struct

from diagnose.analyzers.source.excerpt import Excerpt, Node, Span


class Call(Struct, frozen=True):
    excerpt: Excerpt
    statement: ast.stmt
    node: ast.Call

    @property
    def name(self) -> str:
        """`map`, for `pool.map(...)`."""
        match self.node.func:
            case ast.Name(id=name) | ast.Attribute(attr=name):
                return name
        return ""

    @property
    def callee(self) -> str:
        """`pool.map`."""
        return self.text_of(self.node.func)

    @property
    def receiver(self) -> str:
        """`pool`; empty for a plain function."""
        function = self.node.func
        return self.text_of(function.value) if isinstance(function, ast.Attribute) else ""

    @property
    def arguments(self) -> list[str]:
        """As they are written, keywords last."""
        return [*map(self.text_of, self.node.args), *map(self.text_of, self.node.keywords)]

    def text_of(self, node: Node | None) -> str:
        return self.excerpt.text(self.excerpt.span(node)) if node else ""

    def argument(self, keyword: str = "", position: int | None = None) -> ast.expr | None:
        """By its name, or else by its position if it has one."""
        for each in self.node.keywords:
            if each.arg == keyword:
                return each.value
        if position is None or position >= len(self.node.args):
            return None
        if any(isinstance(each, ast.Starred) for each in self.node.args[: position + 1]):
            return None
        return self.node.args[position]

    def with_keyword(self, keyword: str, value: object, position: int | None = None) -> str:
        """`value` is code: pass '"100MB"' for a string."""
        if given := self.argument(keyword, position):
            return self._changed({self.excerpt.span(given): str(value)})
        return self.with_keywords({keyword: value})

    def with_keywords(self, values: Mapping[str, object | None]) -> str:
        """Sets several keywords, and drops those whose value is None."""
        # `**options` has no name, and is its own key.
        keywords = {each.arg or self.text_of(each): self.text_of(each) for each in self.node.keywords}
        for keyword, value in values.items():
            keywords[keyword] = f"{keyword}={value}"
            if value is None:
                del keywords[keyword]
        return self.with_arguments([*map(self.text_of, self.node.args), *keywords.values()])

    def without_keyword(self, keyword: str) -> str:
        return self.with_keywords({keyword: None})

    def with_arguments(self, arguments: list[str]) -> str:
        return self.replaced_by(f"{self.callee}({', '.join(arguments)})")

    def with_name(self, name: str) -> str:
        """`pool.imap(...)` for `pool.map(...)`."""
        end = self.excerpt.span(self.node.func)[1]
        return self._changed({(end - len(self.name.encode()), end): name})

    def with_method(self, method: str) -> str:
        """`with_method("persist()")` appends `.persist()` to this call."""
        end = self.excerpt.span(self.node)[1]
        return self._changed({(end, end): f".{method}"})

    def replaced_by(self, code: str) -> str:
        return self._changed({self.excerpt.span(self.node): code})

    def _changed(self, changes: Mapping[Span, str]) -> str:
        return self.excerpt.text(self.excerpt.own_span(self.statement), changes)
