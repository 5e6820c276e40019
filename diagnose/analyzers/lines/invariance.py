"""Whether an expression has the same value in every task, as far as the source tells."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import called_name, calls_in, names_in
from diagnose.analyzers.source import Statement, parameters
from diagnose.analyzers.source.statement import Comprehension

_DEEPEST = 8  # Steps from a name to where it comes from.
# Calls that take a function and then its arguments, and how many arguments they pass before those.
_PASS_ON = {"partial": 0, "submit": 0, "map_partitions": 1, "map_blocks": 1}
_CHANGING = frozenset("next get pop recv choice random randrange randint mkstemp mkdtemp getpid uuid4 time".split())


def is_invariant(statement: Statement, node: ast.AST, depth: int = 0) -> bool:
    if depth > _DEEPEST or any(isinstance(n, ast.Call) and called_name(n) in _CHANGING for n in ast.walk(node)):
        return False
    names = names_in(node) - names_in(node, ast.Store)
    return not names & varying(statement, node) and all(_is_fixed(statement, name, depth + 1) for name in names)


def varying(statement: Statement, node: ast.AST) -> set[str]:
    """The names that the loops, comprehensions and lambdas around `node` set."""
    found: set[str] = set()
    for around in statement.excerpt.ancestors(node):
        if isinstance(around, Comprehension):
            found.update(name for each in around.generators for name in names_in(each.target, ast.Store))
        elif isinstance(around, ast.Lambda):
            found.update(each.arg for each in around.args.args)
        elif isinstance(around, ast.For | ast.While):
            found.update(names_in(around, ast.Store) - _opened_in(around))
    return found


def changed_in_place(loops: list[Statement]) -> set[str]:
    return {name for loop in loops for node in ast.walk(loop.node) for name in changed_by(node)} - {"self"}


def changed_by(node: ast.AST) -> set[str]:
    """The names whose item or attribute this one node sets, or whose method it calls for the effect."""
    match node:
        case ast.Subscript(value=owner, ctx=ast.Store()) | ast.Attribute(value=owner, ctx=ast.Store()):
            return names_in(owner)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner))):
            return names_in(owner)
    return set()


def _opened_in(loop: ast.stmt) -> set[str]:
    """Those are judged by what was opened."""
    items = (node for node in ast.walk(loop) if isinstance(node, ast.withitem))
    return {name for item in items if item.optional_vars for name in names_in(item.optional_vars, ast.Store)}


def _is_fixed(statement: Statement, name: str, depth: int) -> bool:
    function = statement.function
    if function and name in parameters(function):
        if name == "self":
            return _is_built_alike(statement, depth)
        return _is_passed_alike(statement, function, name, depth)
    return all(_defines_alike(each, name, depth) for each in statement.definitions(name))


def _is_built_alike(statement: Statement, depth: int) -> bool:
    """Whether all objects of the class around `statement` are made from the same arguments."""
    excerpt = statement.excerpt
    names = [each.name for each in excerpt.ancestors(statement.node) if isinstance(each, ast.ClassDef)]
    made = [call for call in calls_in(excerpt.tree) if called_name(call) in names]
    return bool(made) and all(is_invariant(statement.holding(call), call, depth) for call in made)


def _defines_alike(definition: Statement, name: str, depth: int) -> bool:
    function = definition.function
    match definition.node:
        case ast.Assign(targets=[ast.Tuple(parts)], value=ast.Name(id=job)) if function and job in parameters(function):
            if given := _in_tuples(definition, function.name, [*map(ast.unparse, parts)], name):
                return all(_is_given_alike(user, node, function.name, depth) for user, node in given)
            return _is_passed_alike(definition, function, name, depth)
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            return is_invariant(definition, value, depth)
        case ast.With(items=items):
            return all(
                is_invariant(definition, item.context_expr, depth)
                for item in items
                if item.optional_vars and name in names_in(item.optional_vars, ast.Store)
            )
    return not isinstance(definition.node, ast.For | ast.AugAssign)


def _in_tuples(statement: Statement, function: str, names: list[str], name: str) -> list[tuple[Statement, ast.expr]]:
    """What stands in the place of `name`, as in `map(score, [(part, "model.pkl") for part in parts])`."""
    found = []
    for user in (statement.holding(use) for use in mentions(statement, function)):
        for node in user.expressions if name in names else ():
            match node:
                case ast.ListComp(elt=ast.Tuple(elts=values)) | ast.GeneratorExp(elt=ast.Tuple(elts=values)):
                    found += [(user, values[names.index(name)])] if len(values) == len(names) else []
    return found


def _is_passed_alike(
    statement: Statement, function: ast.FunctionDef | ast.AsyncFunctionDef, name: str, depth: int
) -> bool:
    given = list(_arguments_for(statement, function, name))
    if not given:
        return name in parameters(function)[len(function.args.args) - len(function.args.defaults) :]
    return all(_is_given_alike(user, node, function.name, depth) for user, node in given)


def _is_given_alike(user: Statement, node: ast.expr, function: str, depth: int) -> bool:
    if any(call.callee == function for call in user.calls):
        return is_invariant(user, node, depth)
    # The function is handed out from here. What no loop changes is the same for all its tasks.
    return not names_in(node) & varying(user, node)


def _arguments_for(
    statement: Statement, function: ast.FunctionDef | ast.AsyncFunctionDef, name: str
) -> Iterator[tuple[Statement, ast.expr]]:
    """What each use of the function passes for `name`."""
    for use in mentions(statement, function.name):
        user = statement.holding(use)
        found = passed_for(statement, function, use, name) or _namesakes(user, name)
        yield from ((user, node) for node in found)


def mentions(statement: Statement, name: str) -> list[ast.Name]:
    """Anywhere in its file."""
    return [node for node in ast.walk(statement.excerpt.tree) if isinstance(node, ast.Name) and node.id == name]


def passed_for(
    statement: Statement, function: ast.FunctionDef | ast.AsyncFunctionDef, use: ast.Name, name: str
) -> list[ast.expr]:
    """What one use of the function passes for `name`, by keyword or by position."""
    names = parameters(function)
    calls = [each for each in statement.excerpt.ancestors(use) if isinstance(each, ast.Call)]
    by_keyword = [each.value for call in calls for each in call.keywords if each.arg == name]
    return by_keyword or _by_position(calls, use, names.index(name) if name in names else None)


def _by_position(calls: list[ast.Call], use: ast.Name, position: int | None) -> list[ast.expr]:
    for call in calls if position is not None else ():
        is_delayed = isinstance(call.func, ast.Call) and call.func.args[:1] == [use]
        if position is not None and (call.func is use or is_delayed):
            return call.args[position : position + 1]
        if position is not None and call.args[:1] == [use] and called_name(call) in _PASS_ON:
            at = position + 1 - _PASS_ON[called_name(call)]
            return call.args[at : at + 1] if at else []
    return []


def _namesakes(user: Statement, name: str) -> list[ast.expr]:
    """As in `starmap(score, [(part, path) for part in parts])`, or in a list of jobs that is made before."""
    sources = [user, *(each for used in names_in(user.node) - {name} for each in user.definitions(used))]
    nodes = (node for each in sources if each.function is user.function for node in each.expressions)
    return [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
