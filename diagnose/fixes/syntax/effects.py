"""What a piece of code reads and changes.

A trial proves one input. These checks keep out the edits that are plainly unsound for others.
"""

from collections.abc import Iterable, Sequence

import libcst as cst
from libcst.metadata import ExpressionContext

from diagnose.fixes.syntax import nodes
from diagnose.fixes.syntax.source import Source

_MUTATORS = frozenset(
    "append appendleft extend insert add update setdefault pop popleft popitem remove discard clear sort reverse "
    "put put_nowait write writelines writerow writerows fill fit partial_fit seed shuffle".split()
)
_LEAVE_ARGUMENTS_ALONE = frozenset("print debug info warning submit map starmap apply apply_async".split())

Function = tuple[Source, cst.FunctionDef]


def reads(source: Source, *pieces: cst.CSTNode) -> set[str]:
    names = [name for piece in pieces for name in nodes.find(piece, cst.Name)]
    is_read = [n for n in names if source.context(n) is ExpressionContext.LOAD]
    is_updated = [n for n in names if isinstance(source.parent(n), cst.AugAssign)]
    return {name.value for name in is_read + is_updated}


def binds(source: Source, *pieces: cst.CSTNode) -> list[str]:
    """The variables that get a value, in order. Those of a comprehension inside a piece are its own."""
    found = []
    for piece in pieces:
        own = {name for inner in nodes.find(piece, cst.CompFor) for name in nodes.find(inner.target, cst.Name)}
        if isinstance(piece, cst.CompFor):
            own = set()
        found += [name.value for name in nodes.find(piece, cst.Name) if _is_written(source, name) and name not in own]
    return list(dict.fromkeys(found))


def mutates(source: Source, *pieces: cst.CSTNode) -> set[str]:
    """The variables whose object is changed in place."""
    found = set()
    for node in (node for piece in pieces for node in nodes.walk(piece)):
        if isinstance(node, cst.Attribute | cst.Subscript) and _is_written(source, node):
            found.add(nodes.root_name(node))
        elif isinstance(node, cst.Call) and nodes.last_name(node) in _MUTATORS and nodes.receiver(node):
            if not source.imported_name(node.func):  # `np.sort` changes nothing.
                found.add(nodes.root_name(node))
    return found - {""}


def may_change(source: Source, *pieces: cst.CSTNode) -> set[str]:
    return {*binds(source, *pieces), *may_mutate(source, *pieces)}


def may_mutate(source: Source, *pieces: cst.CSTNode) -> set[str]:
    """Also what is handed to a call that stands alone, since that call is made for its effect."""
    found = mutates(source, *pieces)
    for statement in (each for piece in pieces for each in nodes.find(piece, cst.Expr)):
        call = statement.value
        if not isinstance(call, cst.Call) or nodes.last_name(call) in _MUTATORS | _LEAVE_ARGUMENTS_ALONE:
            continue
        if nodes.receiver(call) and not source.imported_name(call.func):
            found.add(nodes.root_name(call))
        found |= {nodes.root_name(arg.value) for arg in call.args if nodes.is_dotted_name(arg.value)}
    return found


def is_changed(source: Source, value: cst.BaseExpression) -> bool:
    """Whether this mention of an object sets it, or changes it or a part of it."""
    node: cst.CSTNode = value
    while not _is_written(source, node):
        parent = source.parent(node)
        if isinstance(parent, cst.Call) and parent.func is node:
            return nodes.last_name(node) in _MUTATORS
        if not isinstance(parent, cst.Attribute | cst.Subscript) or parent.value is not node:
            return False
        node = parent
    return True


def changed_apart_from(source: Source, changing: Sequence[cst.CSTNode], reading: Sequence[cst.CSTNode]) -> set[str]:
    """The objects of which `changing` changes only fields that `reading` does not use: `self.results`, `self.pool`."""
    functions = reached_from([source], {name.value for piece in reading for name in nodes.find(piece, cst.Name)})
    pieces = [*reading, *(function for _, function in functions)]
    used = {each.attr.value for piece in pieces for each in nodes.find(piece, cst.Attribute)}
    apart = mutates(source, *changing)
    for piece in [*changing, *reading]:
        for name in filter(source.context, nodes.find(piece, cst.Name)):
            field = source.parent(name)
            if not isinstance(field, cst.Attribute):
                apart.discard(name.value)
            elif piece in changing and (_is_called(source, field) or is_changed(source, field)):
                if _is_called(source, field) or field.attr.value in used:
                    apart.discard(name.value)
    return apart


def _is_called(source: Source, node: cst.CSTNode) -> bool:
    parent = source.parent(node)
    return isinstance(parent, cst.Call) and parent.func is node


def reached_from(sources: Sequence[Source], names: Iterable[str]) -> list[Function]:
    """The user's functions of these names, and all that they may call."""
    defined = [(source, function) for source in sources for function in source.find(cst.FunctionDef)]
    wanted, found = list(names), []
    for name in wanted:
        for source, function in defined:
            if function.name.value == name and (source, function) not in found:
                found.append((source, function))
                wanted += map(nodes.last_name, nodes.find(function.body, cst.Call))
    return found


def globals_read(functions: Iterable[Function]) -> set[str]:
    found: set[str] = set()
    for source, function in functions:
        declared = {item.name.value for item in nodes.find(function, cst.NameItem)}
        own = set(binds(source, function.params, function.body, *nodes.find(function, cst.CompFor))) - declared
        found |= reads(source, function) - own
    return found


def changed_globals(functions: Iterable[Function]) -> set[str]:
    """What these functions change beyond their own variables and arguments."""
    found = set()
    for source, function in functions:
        declared = {item.name.value for item in nodes.find(function, cst.NameItem)}
        own = set(binds(source, function.params, function.body)) - declared
        found |= declared | (mutates(source, function.body) - own)
    return found


def changed_arguments(functions: Sequence[Function], tasks: Iterable[str]) -> set[str]:
    """The parameters that the tasks change in place, and `self` if any method that they reach does."""
    found = set()
    for source, function in functions:
        parameters = {parameter.name.value for parameter in nodes.find(function.params, cst.Param)}
        if function.name.value not in tasks:
            parameters &= {"self"}
        found |= mutates(source, function.body) & (parameters - set(binds(source, function.body)))
    return found


def _is_written(source: Source, node: cst.CSTNode) -> bool:
    return source.context(node) in (ExpressionContext.STORE, ExpressionContext.DEL)
