"""The same value, worked out in each pass of a loop or in each call of a function."""

import ast
import re
from collections.abc import Iterator
from typing import TypeGuard

from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.match import Match, called_name, calls_in, free_name, is_repeated, names_in, place_of
from diagnose.analyzers.lines.patterns.repeating.reloading import kept_once
from diagnose.analyzers.lines.profile import Profile, Seen, Site, seconds_of
from diagnose.analyzers.lines.purity import LIGHT, WHOLE_DATA, inputs_of, is_pure, mutated_in
from diagnose.analyzers.lines.steadiness import Repetition, repetition_of
from diagnose.analyzers.source import Call, Statement, parameters
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import quoted_names

_SAVED = 0.95  # It is still worked out once.
_MOST_SITES = 15  # Each takes a walk through the functions that it calls.
_LONG = 100  # A call on a shorter list takes no longer than the other calls of its line.
_CALL_BACK = frozenset("apply map transform minimize least_squares curve_fit solve_ivp odeint quad".split())
_COLLECTIONS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)


def find(profile: Profile) -> Iterator[Match]:
    # A function of the user's comes before the lines inside it, since it holds more of the time.
    for site in sorted(profile.sites, key=lambda site: -seconds_of(site.seen))[:_MOST_SITES]:
        steady = dict(_steady_parts(site.statement))
        if not steady:
            continue
        repetition = next(iter(steady.values()))
        parts = sorted((node for node in steady if steady[node].by is repetition.by), key=site.statement.excerpt.span)
        if _runs_each_time(profile, site, parts[0], repetition) and _is_put_to_use(site.statement, repetition):
            yield _match(profile, site, parts, repetition)


def _steady_parts(statement: Statement) -> Iterator[tuple[ast.expr, Repetition]]:
    """The largest costly expressions whose input stays the same."""
    inside: set[ast.AST] = set()
    for node in statement.expressions:
        is_candidate = isinstance(node, ast.Call) or _is_product(node) or _is_whole_value(statement, node)
        if is_candidate and node not in inside and _is_costly(statement, node) and is_pure(statement, node):
            if (repetition := repetition_of(statement, node)) and not _is_changed_later(statement, repetition, node):
                inside.update(ast.walk(node))
                yield node, repetition


def _is_whole_value(statement: Statement, node: ast.expr) -> bool:
    return isinstance(statement.node, ast.Assign) and statement.node.value is node


def _is_product(node: ast.AST) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)


def _is_only_matrix_product(profile: Profile, statement: Statement, parts: list[ast.expr]) -> bool:
    """A product of two matrices dwarfs those that have a vector on one side."""

    def dimensions(product: ast.BinOp) -> set[int | None]:
        sides = (ast.unparse(side).removesuffix(".T") for side in (product.left, product.right))
        return {profile.dimensions(statement, side) for side in sides}

    steady = [dimensions(part) for part in parts if _is_product(part)]
    others = [dimensions(node) for node in statement.expressions if _is_product(node) and node not in parts]
    return {2} in steady and all(1 in each for each in others) and not statement.calls


def _is_costly(statement: Statement, node: ast.expr) -> bool:
    """Whether it goes through the job's data or builds a table. A loop that only burns time is meant to."""
    names = names_in(node) - names_in(node, ast.Store)
    variables = [name for name in names if _is_variable(statement, name)]
    has_data = any(statement.constant(ast.Name(name)) is None for name in variables)
    functions = filter(None, (function_named(statement, name) for name in names))
    if any(has_data or _builds_table(function) for function in functions):
        return True
    has_product = any(isinstance(each, ast.MatMult) for each in ast.walk(node))
    return has_data and (has_product or any(called_name(call) in WHOLE_DATA for call in calls_in(node)))


def _is_variable(statement: Statement, name: str) -> bool:
    if statement.function and name in parameters(statement.function):
        return True
    return any(isinstance(each.node, ast.Assign | ast.AnnAssign | ast.For) for each in statement.definitions(name))


def _builds_table(function: ast.FunctionDef) -> bool:
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    names = {node.id for node in returned if isinstance(node, ast.Name)}
    assigned = (node for node in ast.walk(function) if isinstance(node, ast.Assign))
    made = [*returned, *(node.value for node in assigned if names & names_in(node, ast.Store))]
    return any(isinstance(node, _COLLECTIONS) or ast.unparse(node).startswith(("[", "np.", "set(")) for node in made)


def _is_changed_later(statement: Statement, repetition: Repetition, node: ast.expr) -> bool:
    """Then each time needs one of its own."""
    targets = names_in(statement.node, ast.Store) if _is_whole_value(statement, node) else set()
    is_argument = isinstance(parent := next(statement.excerpt.ancestors(node)), ast.Call) and node in parent.args
    callee = function_named(statement, called_name(parent)) if is_argument and isinstance(parent, ast.Call) else None
    is_changed_by_callee = callee is not None and not mutated_in(statement, callee).isdisjoint(parameters(callee))
    return is_changed_by_callee or bool(targets & mutated_in(statement, repetition.by))


def _runs_each_time(profile: Profile, site: Site, node: ast.expr, repetition: Repetition) -> bool:
    statement = site.statement
    if repetition.by is statement.node:  # A lambda that is kept may be called after its input has changed.
        return not isinstance(getattr(statement.node, "value", None), ast.Lambda)
    between = (each.node for each in statement.enclosing if each.node in ast.walk(repetition.by))
    if any(isinstance(each, ast.If | ast.Match) for each in between):
        return False
    if not isinstance(repetition.by, ast.FunctionDef):
        return not isinstance(statement.node, ast.Return) and _saved_share(statement, repetition) > 0
    places = {each.stack[depth] for each in site.seen for depth in each.user_depths[:-1]}
    is_called_back = any(caller and caller.call(*_CALL_BACK) for caller in map(profile.statement, places))
    return is_called_back or is_repeated(profile, site, node)


def _is_put_to_use(statement: Statement, repetition: Repetition) -> bool:
    """Whether the value meets something that varies. Else the repeats are the point, as in a benchmark."""
    targets = names_in(statement.node, ast.Store) if isinstance(statement.node, ast.Assign) else set()
    later = (statement.at(node) for node in ast.walk(repetition.by) if isinstance(node, ast.stmt))
    users = [statement, *(each for each in later if any(targets & names_in(node) for node in each.expressions))]
    for user in users:
        taker = {name for call in user.calls if call.name == "append" for name in names_in(call.node.func)}
        carried = names_in(user.node) & targets if user is statement else set()
        if names_in(user.node) & repetition.varying - (targets - carried) - taker:
            return True
    return False


def _saved_share(statement: Statement, repetition: Repetition) -> float:
    """Less where the source shows that the loop is short."""
    match repetition.by:
        case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[end])):
            passes = statement.constant(end)
        case ast.For(iter=ast.List(elts=items) | ast.Tuple(elts=items)):
            passes = len(items)
        case _:
            passes = None
    return min(1 - 1 / max(passes, 1), _SAVED) if isinstance(passes, int) else _SAVED


def _time_in(profile: Profile, site: Site, parts: list[ast.expr]) -> dict[Seen, float]:
    """Compiled code has no frame, so its time counts only where the line has no other call that may be slow."""
    statement = site.statement
    if _is_whole_value(statement, parts[0]) or _is_only_matrix_product(profile, statement, parts):
        return dict.fromkeys(site.seen, 1.0)
    steady = [call for part in parts for call in calls_in(part)]
    others = {call.name for call in statement.calls if call.node not in steady}
    entered = {called_name(call) for call in steady} - others
    lengths = (profile.container(statement, name) for part in parts for name in names_in(part))
    is_long = any(found and (found.length is None or found.length >= _LONG) for found in lengths)
    is_alone = is_long and others <= LIGHT | _CALL_BACK | {"append"}
    shares = {}
    for each in site.seen:
        called = _called_from(statement, each)
        if called.lstrip("_") in entered:
            shares[each] = 1.0
        elif is_alone and not called:
            shares[each] = each.sample.call_share or 0.0
    return shares


def _called_from(statement: Statement, seen: Seen) -> str:
    """The function below the statement's innermost frame."""
    first, last = statement.node.lineno, max(node.end_lineno or 0 for node in statement.expressions)
    here = (at for at in seen.user_depths if seen.stack[at].file == statement.place.file)
    depth = max((at for at in here if first <= seen.stack[at].line <= last), default=len(seen.stack))
    return next((place.function for place in seen.stack[depth + 1 :] if "wrap" not in place.function), "")


def _match(profile: Profile, site: Site, parts: list[ast.expr], repetition: Repetition) -> Match:
    statement, function = site.statement, repetition.by
    texts = list(dict.fromkeys(map(statement.text_of, parts)))
    named = quoted_names(texts)
    if isinstance(function, ast.FunctionDef):
        when = f"in each call of `{function.name}`"
        action, fix, code = _once_for_all_calls(statement, parts[0], function)
    else:
        when = "for each item" if function is statement.node else "in each pass of the loop"
        above = "this line" if function is statement.node else f"the loop at {short(statement.at(function).place)}"
        action, fix, code = "hoist", f"Do that once, above {above}.", _hoisted(statement, parts)
    share = _saved_share(statement, repetition)
    return Match(
        action=action,
        title="The same value is worked out again and again",
        place=place_of(statement, parts[0]),
        why=f"{named} {'is' if len(texts) == 1 else 'are'} worked out {when}, though the input stays the same.",
        fix=fix,
        code=code,
        gains={each: share * inside for each, inside in _time_in(profile, site, parts).items()},
    )


def _hoisted(statement: Statement, parts: list[ast.expr]) -> list[str]:
    if _is_whole_value(statement, parts[0]):
        return [statement.text]
    names: dict[str, str] = {}
    for part in parts:
        text, name = statement.text_of(part), free_name(statement, _name_for(part))
        while text not in names and name in names.values():
            name = free_name(statement, f"{name}_once")
        names.setdefault(text, name)
    changed = statement.with_all_replaced({part: names[statement.text_of(part)] for part in parts})
    return [*(f"{name} = {text}" for text, name in names.items()), changed]


def _name_for(part: ast.expr) -> str:
    """`price_mean`, for `np.mean(table.price)` or `table["price"].mean()`."""
    if _is_product(part):
        return "_".join(re.findall(r"(?<!\w)[^\W\d]\w*", ast.unparse(part))[-3:]).lower()
    if not isinstance(part, ast.Call):
        return "fixed_value"
    data = part.args[0] if part.args else getattr(part.func, "value", part.func)
    words = re.findall(r"(?<!\w)[^\W\d]\w*", ast.unparse(data))
    return "_".join([*words[-1:], called_name(part)]).lower()


def _once_for_all_calls(statement: Statement, part: ast.expr, function: ast.FunctionDef) -> tuple[str, str, list[str]]:
    """The remedy's action, its words and its code."""
    given = sorted(inputs_of(statement, part) & set(parameters(function)))
    if given or not isinstance(part, ast.Call):
        fix = f"Do that once, before the first call of `{function.name}`, and pass the result as an argument."
        return "pass-result", fix, _hoisted(statement, [part])
    code = kept_once(statement, Call(statement.excerpt, statement.node, part), "computed_once")
    return "load-once", "Do that once in each process, and keep the result.", code
