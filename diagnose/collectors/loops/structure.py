"""The structure of a loop: its counter, its tests of convergence, and the part that each variable plays."""

import ast
import warnings
from collections import Counter as Tally
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from diagnose.collectors.loops.counters import find_counter
from diagnose.collectors.loops.exits import Below, Condition, Exits, Other, Same
from diagnose.collectors.loops.expressions import called, evaluate, overlap, own_nodes, path_of, paths_in
from diagnose.collectors.loops.flow import Flow
from diagnose.collectors.loops.writes import Function, Loop, Module
from diagnose.recording.loops import ExitTest
from diagnose.recording.secrets import mask

Role = Literal["stepped", "state", "derived", "other"]

_CLOCKS = frozenset(("time", "perf_counter", "monotonic", "process_time", "now"))
_MAX_TESTS = 4
_MAX_TEXT = 80


class Test(Struct, frozen=True):
    facts: ExitTest
    residual: ast.expr | None = None
    tolerance: ast.expr | None = None


class Structure:
    def __init__(self, loop: Loop, scope: ast.AST, module: Module) -> None:
        self.line, self.end_line = loop.lineno, loop.body[-1].end_lineno or loop.lineno
        self.flow = Flow(loop, module)
        self.initial = _assignments_before(loop, scope)
        self._names = set(paths_in(loop))
        exits = Exits(loop, self.flow, module)
        self.counter, conditions = find_counter(loop, self.flow, exits, self.initial)
        self.leaves_early = bool(conditions)
        waits = any(called(node) == "sleep" for node in own_nodes(loop)) and not self.flow.state
        found = (self._test(condition, condition in exits.joined) for condition in conditions)
        tests = {test.facts: test for test in found if test} or _named_tests(conditions)
        self.tests = [] if waits else list(tests.values())[:_MAX_TESTS]

    def role(self, name: str) -> Role | None:
        """None for a variable that the loop has nothing to do with."""
        flow = self.flow
        if self.counter and name == self.counter.name:
            return None
        if name in flow.stepped:
            return "stepped"
        if flow.state.get(name):
            return "state"
        if flow.writes_to(name):
            sure = flow.stepped.keys() | {path for path, surely in flow.state.items() if surely}
            return "derived" if flow.sources([name]) & sure else "other"
        return "other" if name in self._names or any(overlap(name, path) for path in flow.state) else None

    def has_no_step(self, name: str, numbers: Mapping[str, float]) -> bool:
        """Whether its step is multiplied by a setting that is zero."""
        factor: ast.expr | None = self.flow.stepped.get(name)
        while isinstance(factor, ast.BinOp) and isinstance(factor.op, (ast.Mult, ast.MatMult, ast.Div)):
            if any(evaluate(part, numbers) == 0 and not self.flow.varies(part) for part in (factor.left, factor.right)):
                return True
            factor = factor.left
        return False

    def line_of(self, name: str) -> int:
        return next((write.line for write in reversed(self.flow.writes_to(name))), self.line)

    def _test(self, condition: Condition, joined: bool) -> Test | None:
        match condition:
            case Below(small=small, large=large):
                residual, tolerance = self._rearranged(small, large)
                if self._is_residual(residual) and self._is_tolerance(tolerance):
                    facts = self._facts(residual, ExitTest(_text(residual), _text(tolerance), joined=joined))
                    return Test(replace(facts, relative=self.flow.varies(tolerance, surely=True)), residual, tolerance)
            case Same(one=one, other=other, text=text):
                facts = self._facts(ast.Tuple([one, other]), ExitTest(_text(text), joined=joined))
                if facts.compares_steps and facts.fed_back and self.flow.varies(one) and self.flow.varies(other):
                    return Test(facts)
                # A history that is filled under another name.
                if called(text).endswith("close") and _compares_neighbours(text) and any(self.flow.state.values()):
                    return Test(replace(facts, fed_back=True))
                if isinstance(text, ast.Compare) and facts.fed_back and not self.flow.varies(other):
                    gap = ast.Call(ast.Name("abs"), [ast.BinOp(one, ast.Sub(), other)], [])
                    return Test(replace(facts, exact=True), gap, ast.Constant(0)) if path_of(one) else None
        return None

    def _rearranged(self, small: ast.expr, large: ast.expr) -> tuple[ast.expr, ast.expr]:
        """`old - tol < new` and `new < old + tol`, as a difference against `tol`."""
        varies = self.flow.varies
        match small, large:
            case ast.BinOp(left=old, op=ast.Sub(), right=margin), new if varies(new) and not varies(margin, True):
                return ast.BinOp(old, ast.Sub(), new), margin
            case new, ast.BinOp(left=old, op=ast.Add(), right=margin) if path_of(old) in self.flow.copies:
                return ast.BinOp(new, ast.Sub(), old), margin
        return small, large

    def _is_residual(self, node: ast.expr) -> bool:
        values = [node, *(w.value for path in paths_in(node) for w in self.flow.writes_to(path) if w.value)]
        reads_clock = any(called(part) in _CLOCKS for value in values for part in ast.walk(value))
        return self.flow.varies(node) and not reads_clock

    def _is_tolerance(self, node: ast.expr) -> bool:
        """It is fixed, or a fixed share of something: `tol * norm(x)`. A rival value (`loss > last`) is not."""
        if not self.flow.varies(node, surely=True):
            return not any(called(part) in _CLOCKS for part in ast.walk(node))
        values = [write.value for write in self.flow.writes_to(path_of(node) or "") if write.value] or [node]
        products = (part for value in values for part in ast.walk(value) if isinstance(part, ast.BinOp))
        return any(
            isinstance(part.op, ast.Mult) and not (self.flow.varies(part.left) and self.flow.varies(part.right))
            for part in products
        )

    def _facts(self, node: ast.expr, test: ExitTest) -> ExitTest:
        flow, paths = self.flow, list(paths_in(node))
        near = {read for path in paths for write in flow.writes_to(path) for read in write.reads} | set(paths)
        pair = next((new for old, new in flow.copies.items() if old in near and new in near), None)
        changing = {path for path in paths if flow.varies(ast.Name(path))}
        is_size = len(changing) == 1 and not any(isinstance(part, (ast.BinOp, ast.Tuple)) for part in ast.walk(node))
        is_schedule = pair is None and flow.is_schedule(paths)
        counter = self.counter.name if self.counter else ""
        follows_counter = counter in flow.sources(paths)
        compares_steps = pair is not None or _compares_neighbours(node) or (follows_counter and flow.is_summed(paths))
        # Refining a result step by step depends on the counter too, but does not go through data with it.
        scans = follows_counter and (not compares_steps or flow.picks_by(counter, node))
        return replace(
            test,
            fed_back=flow.is_fed_back(paths) and not is_schedule,
            compares_steps=compares_steps,
            indexed=is_schedule or scans,
            subject=pair or (changing.pop() if is_size else ""),
        )


class SourceFile:
    def __init__(self, text: str) -> None:
        """Raises SyntaxError or ValueError."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
        nodes = list(ast.walk(tree))
        functions = [node for node in nodes if isinstance(node, Function)]
        counts = Tally(function.name for function in functions)
        imports = (name for node in nodes if isinstance(node, ast.Import) for name in node.names)
        self._module = Module(
            {function.name: function for function in functions if counts[function.name] == 1},
            frozenset(name.asname or name.name.partition(".")[0] for name in imports),
        )
        self._scopes: list[ast.AST] = [tree, *functions]
        self._structures: dict[Loop, Structure] = {}
        self._around: dict[tuple[str, int], list[Structure]] = {}

    def loops_around(self, function: str, line: int) -> list[Structure]:
        """Outermost first."""
        if (function, line) not in self._around:
            self._around[function, line] = []  # So that a loop too deep to analyze is tried only once.
            self._around[function, line] = [
                self._structure(node, scope)
                for scope in self._scopes
                if getattr(scope, "name", "<module>") == function
                for node in own_nodes(scope)
                if isinstance(node, Loop) and node.lineno <= line <= (node.body[-1].end_lineno or 0)
            ]
        return self._around[function, line]

    def _structure(self, loop: Loop, scope: ast.AST) -> Structure:
        if loop not in self._structures:
            self._structures[loop] = Structure(loop, scope, self._module)
        return self._structures[loop]


def _named_tests(conditions: list[Condition]) -> dict[ExitTest, Test]:
    """`if monitor.converged`: the comparison is out of sight, but the name tells what it is."""
    texts = (_text(each.node) for each in conditions if isinstance(each, Other))
    facts = (ExitTest(text, fed_back=True) for text in texts if "converge" in text.lower())
    return {each: Test(each) for each in facts}


def _assignments_before(loop: Loop, scope: ast.AST) -> dict[str, ast.expr]:
    found: dict[str | None, ast.expr] = {}
    for node in own_nodes(scope):
        if node is loop:
            break
        for target in node.targets if isinstance(node, ast.Assign) else ():
            match target, node.value:  # type: ignore[attr-defined]
                case ast.Tuple(elts=names), ast.Tuple(elts=values):
                    found.update(zip(map(path_of, names), values, strict=False))
                case _, value:
                    found[path_of(target)] = value
    return {name: value for name, value in found.items() if name}


def _compares_neighbours(node: ast.expr) -> bool:
    """`losses[-1] - losses[-2]`: two entries of one history."""
    entries = {
        (path_of(part.value), ast.unparse(part.slice)) for part in ast.walk(node) if isinstance(part, ast.Subscript)
    }
    histories = [history for history, index in entries if history and ":" not in index]
    return len(histories) > len(set(histories))


def _text(node: ast.expr) -> str:
    text = mask(ast.unparse(node))
    return text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT - 3] + "..."
