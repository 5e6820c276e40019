"""How values flow from one iteration of a loop to the next."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property

from diagnose.collectors.loops.expressions import called, copied, overlap, own_nodes, path_of, paths_in, whole_of
from diagnose.collectors.loops.writes import Loop, Module, Write, Writes

_PICKS = frozenset(("min", "max"))


class Flow:
    def __init__(self, loop: Loop, module: Module) -> None:
        self.writes = Writes(loop, module).found
        self._loop = loop
        self._sources: dict[str, set[str]] = {}

    def writes_to(self, path: str) -> list[Write]:
        return [write for write in self.writes if write.target == path and write.certain]

    def varies(self, node: ast.AST, surely: bool = False) -> bool:
        """Whether the loop changes something that `node` reads."""
        writes = [write for write in self.writes if write.certain or not surely]
        return any(overlap(path, write.target) for path in paths_in(node) for write in writes)

    def sources(self, paths: Iterable[str]) -> set[str]:
        """`paths`, and all that they are computed from within the loop."""
        return {source for path in paths for source in self._sources_of(path)}

    def is_fed_back(self, paths: Iterable[str]) -> bool:
        return any(overlap(source, state) for source in self.sources(paths) for state in self.state)

    @cached_property
    def state(self) -> dict[str, bool]:
        """What is computed from its own last value, and whether surely so.

        Sums, counts and running minima only collect, and are not state.
        """
        found: dict[str, bool] = {}
        for write in self.writes:
            if self._is_carried(write.target) and self._feeds_back(write):
                found[write.target] = write.certain or found.get(write.target, False)
        return found

    @cached_property
    def stepped(self) -> dict[str, ast.BinOp]:
        """What moves by a scaled step that depends on itself, as in `w -= rate * gradient(w)`, with that step."""
        steps = [
            (write, path, step)
            for write in self.writes
            for path, step in self._steps(write)
            if self._is_carried(path) and any(overlap(path, source) for source in self.sources(paths_in(step)))
        ]
        taken = {path: step for write, path, step in steps if write.target in self.sources([path])}
        # Beside a step that is taken, an unused `y - predicted` is a loss for afterwards, and `y` is data.
        return taken or {path: step for write, path, step in steps if self._is_dropped(write)}

    def is_schedule(self, paths: Iterable[str]) -> bool:
        """Whether they run their course whatever the rest of the state does, as a temperature that cools."""
        own = self.sources(paths)
        is_alone = len({write.target for write in self.writes} & own) == 1
        return is_alone and any(surely and path not in own for path, surely in self.state.items())

    def is_summed(self, paths: list[str]) -> bool:
        """Whether one of them is the term of a running sum."""
        sums = ((write.target, write.value) for write in self.writes if isinstance(write.value, ast.BinOp))
        return any(path_of(value.left) == total and path_of(value.right) in paths for total, value in sums)

    def picks_by(self, counter: str, node: ast.expr) -> bool:
        """Whether `node` depends on an element that the counter picks."""
        sources = self.sources(paths_in(node))
        writes = [write for write in self.writes if write.target in sources and write.target != counter]
        parts = (part for value in (node, *(write.value for write in writes)) if value for part in ast.walk(value))
        return any(isinstance(part, ast.Subscript) and counter in paths_in(part.slice) for part in parts)

    @cached_property
    def copies(self) -> dict[str, str]:
        """For `old = new`, {"old": "new"}."""
        found = {}
        for write in self.writes:
            source = copied(write.value) if write.value and write.replaces else None
            if source and source != write.target and any(overlap(source, other.target) for other in self.writes):
                found[write.target] = source
        return found

    def _sources_of(self, start: str) -> set[str]:
        if start not in self._sources:
            found, queue = {start}, [start]
            for path in queue:
                for write in self.writes:
                    if overlap(write.target, path):
                        new = (write.reads | {write.target}) - found
                        found |= new
                        queue += new
            self._sources[start] = found
        return self._sources[start]

    def _is_carried(self, path: str) -> bool:
        """Whether an iteration reads what the one before left there."""
        for write in self.writes:
            if path in write.reads:
                break
            if write.replaces and write.always and (path == write.target or path.startswith(write.target + ".")):
                return False
        return ":" not in path

    def _is_dropped(self, write: Write) -> bool:
        """A step that is computed and never used."""
        return write.target.isidentifier() and not any(
            isinstance(node, ast.Name) and node.id == write.target and isinstance(node.ctx, ast.Load)
            for node in own_nodes(self._loop)
        )

    def _feeds_back(self, write: Write) -> bool:
        reads = write.reads
        match write.value:
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right) if whole_of(left) == write.target:
                reads = reads - {write.target} | set(paths_in(right))
            case ast.Call(args=arguments) if called(write.value) in _PICKS and write.target in map(path_of, arguments):
                reads = reads - {write.target}
        return any(overlap(write.target, source) for source in self.sources(reads))

    def _steps(self, write: Write) -> Iterator[tuple[str, ast.BinOp]]:
        """Each `name ± step` in its value, where the step is a product or a quotient."""
        for node in ast.walk(write.value) if write.value else ():
            if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Sub, ast.Add)):
                path, step = whole_of(node.left), _unwrapped(node.right)
                named = [_unwrapped(each.value) for each in self.writes_to(path_of(step) or "") if each.value]
                for each in named or [step]:
                    if path and isinstance(each, ast.BinOp) and _is_scaled(each):
                        yield path, each


def _unwrapped(node: ast.expr) -> ast.expr:
    """Without the calls that round, clip or cast it."""
    while isinstance(node, ast.Call):
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        node = owner if isinstance(owner, (ast.BinOp, ast.Call)) else next(iter(node.args), ast.Constant(None))
    return node


def _is_scaled(node: ast.expr) -> bool:
    if not isinstance(node, ast.BinOp):
        return False
    return isinstance(node.op, (ast.Mult, ast.Div, ast.FloorDiv)) or _is_scaled(node.left) or _is_scaled(node.right)
