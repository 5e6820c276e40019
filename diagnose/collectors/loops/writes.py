"""What an iteration of a loop assigns or changes, in order, followed into the helpers of the same file."""

import ast
from collections.abc import Iterator, Mapping

from msgspec import Struct

from diagnose.collectors.loops.expressions import called, own_nodes, path_of, paths_in, substitute, whole_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.While

_COLLECTS = frozenset(("append", "extend", "add", "put", "appendleft", "insert", "write"))
_ONLY_LOOKS = frozenset(("print", "debug", "info", "warning", "warn", "sleep", "log"))
_MAX_HELPERS = 8
_MAX_WRITES = 400


class Module(Struct, frozen=True):
    functions: Mapping[str, Function] = {}
    """Functions and methods whose name is unique in the file."""
    imports: frozenset[str] = frozenset()

    def helper(self, call: ast.Call) -> tuple[Function, dict[str, ast.expr]] | None:
        """The function that `call` calls, with the argument of each parameter."""
        function = self.functions.get(called(call))
        if function is None:
            return None
        parameters = [parameter.arg for parameter in function.args.args]
        arguments = list(call.args)
        if isinstance(call.func, ast.Attribute):
            if parameters[:1] != ["self"] or path_of(call.func.value) in (None, *self.imports):
                return None
            arguments.insert(0, call.func.value)
        bound = dict(zip(reversed(parameters), reversed(function.args.defaults), strict=False))
        bound |= dict(zip(parameters, arguments, strict=False))
        return function, bound | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


class Write(Struct, frozen=True):
    target: str
    """A helper's own variable is "helper:name"."""
    reads: frozenset[str]
    line: int
    value: ast.expr | None = None
    """The new value of it, or of an element, where that is one expression."""
    always: bool = False
    """In every iteration, once."""
    replaces: bool = False
    collects: bool = False
    certain: bool = True
    """False for an object that a call may or may not change."""


class Writes:
    def __init__(self, loop: Loop, module: Module) -> None:
        self.found: list[Write] = []
        self._module = module
        self._entered: set[str] = set()
        if isinstance(loop, ast.For):
            self.found += [Write(name, frozenset(), loop.lineno, None, True, True) for name in _targets(loop.target)]
        else:
            self._reads(loop.test, always=True)
        self._block(loop.body, always=True)
        del self.found[_MAX_WRITES:]

    def _block(self, body: list[ast.stmt], always: bool) -> None:
        for statement in body:
            self._statement(statement, always)

    def _statement(self, statement: ast.stmt, always: bool) -> None:
        match statement:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    self._assign(target, value, statement.lineno, always)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, value, statement.lineno, always)
            case ast.AugAssign(target=target, op=op, value=value):
                self._assign(target, ast.BinOp(target, op, value), statement.lineno, always)
            case ast.Expr(value=ast.Call() as call):
                self._effects(call, always)
            case ast.If(test=test, body=body, orelse=otherwise):
                self._reads(test, always)
                self._block(body, always=False)
                self._block(otherwise, always and isinstance(body[-1], (ast.Break, ast.Return, ast.Raise)))
            case ast.For(target=target, iter=items, body=body, orelse=otherwise):
                reads = self._reads(items, always)
                self.found += [Write(name, reads, statement.lineno, None, always, True) for name in _targets(target)]
                self._block([*body, *otherwise], always=False)
            case ast.While(body=body, orelse=otherwise):
                self._block([*body, *otherwise], always=False)
            case ast.With(body=body):
                self._block(body, always)
            case ast.Try(body=body, orelse=otherwise, finalbody=final, handlers=handlers):
                self._block([*body, *otherwise, *final], always)
                self._block([each for handler in handlers for each in handler.body], always=False)

    def _assign(self, target: ast.expr, value: ast.expr, line: int, always: bool) -> None:
        match target, value:
            case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
                for each, part in zip(targets, values, strict=True):
                    self._assign(each, part, line, always)
                return
            case ast.Subscript(value=whole, slice=ast.Slice(lower=None, upper=None)), _:
                target = whole
        reads, is_whole = self._reads(value, always), not isinstance(target, ast.Subscript) or bool(path_of(target))
        for name in _targets(target):
            self.found.append(Write(name, reads, line, value if whole_of(target) else None, always, is_whole))

    def _reads(self, value: ast.expr, always: bool) -> frozenset[str]:
        reads = {path for path in paths_in(value) if path.partition(".")[0] not in self._module.imports}
        for node in (value, *own_nodes(value)):
            if isinstance(node, ast.NamedExpr):
                self._assign(node.target, node.value, node.lineno, always)
            elif isinstance(node, ast.Call) and self._enter(node, always, for_effect=False):
                reads.add(f"{called(node)}:return")
        return frozenset(reads)

    def _effects(self, call: ast.Call, always: bool) -> None:
        """A call whose result is thrown away is there to change its object or an argument."""
        if called(call) in _ONLY_LOOKS or self._enter(call, always, for_effect=True):
            return
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        given = frozenset(path for argument in arguments for path in self._reads(argument, always))
        owner = path_of(call.func.value) if isinstance(call.func, ast.Attribute) else None
        owner = None if owner and owner.partition(".")[0] in self._module.imports else owner
        out = next((path_of(keyword.value) for keyword in call.keywords if keyword.arg == "out"), None)
        if out:
            inputs = frozenset(path for argument in call.args for path in paths_in(argument))
            self.found.append(Write(out, inputs, call.lineno, None, always, replaces=True))
        elif owner and called(call) in _COLLECTS:
            self.found.append(Write(owner, given, call.lineno, collects=True))
        else:
            changed = filter(None, (owner, *map(path_of, arguments)))
            self.found += [Write(path, given | {path}, call.lineno, certain=False) for path in changed]

    def _enter(self, call: ast.Call, always: bool, for_effect: bool) -> bool:
        helper = self._module.helper(call)
        if helper is None or helper[0].name in self._entered or len(self._entered) >= _MAX_HELPERS:
            return helper is not None and not for_effect
        function, arguments = helper
        self._entered.add(function.name)
        names: dict[str, ast.expr] = {name: ast.Name(f"{function.name}:{name}") for name in _rebound(function)}
        for name, argument in arguments.items():
            # A helper that rebinds a parameter and returns nothing was meant to change its argument.
            if path_of(argument) and (for_effect or name not in names):
                names[name] = argument
            else:
                names[name] = ast.Name(f"{function.name}:{name}")
                self._assign(names[name], argument, call.lineno, always)
        body = [substitute(statement, names) for statement in function.body]
        self._block(body, always)
        for node in (inner for statement in body for inner in (statement, *own_nodes(statement))):
            if isinstance(node, ast.Return) and node.value:
                self._assign(ast.Name(f"{function.name}:return"), node.value, node.lineno, always)
        return True


def _rebound(function: Function) -> Iterator[str]:
    """Its own variables."""
    nodes = list(own_nodes(function))
    outer = {name for node in nodes if isinstance(node, (ast.Global, ast.Nonlocal)) for name in node.names}
    in_place = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in in_place:
            if node.id not in outer:
                yield node.id


def _targets(target: ast.expr) -> list[str]:
    path = path_of(target)
    if path:
        return [path]
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for each in target.elts for name in _targets(each)]
    return _targets(target.value) if isinstance(target, (ast.Subscript, ast.Starred, ast.Attribute)) else []
