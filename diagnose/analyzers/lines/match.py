"""What a pattern of slow code gives back, and helpers that several patterns share."""

import ast
from collections.abc import Iterable, Iterator
from itertools import count

from msgspec import Struct

from diagnose.analyzers.lines.profile import Profile, Seen, Site, seconds_of
from diagnose.analyzers.lines.spans import suspects, with_callees
from diagnose.analyzers.source import Call, Statement
from diagnose.analyzers.source.excerpt import last_name, parsed
from diagnose.analyzers.source.statement import Comprehension
from diagnose.recording.place import Place

_OPERATIONS = (ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp)
_MOST_OF_LOOP = 0.6
_ATOMS = (ast.Call, ast.Name, ast.Attribute, ast.Subscript)


class Match(Struct, frozen=True, kw_only=True):
    action: str
    """The remedy's."""
    title: str
    place: Place
    why: str
    """A sentence on what makes the line slow."""
    fix: str
    code: list[str] = []
    """The faster form."""
    setting: str = ""
    gains: dict[Seen, float]
    """For each sample of the slow work, the share of it that the faster form saves."""
    is_certain: bool = True
    """False where the time was seen only some lines later."""
    is_trade_off: bool = False
    """The faster form has a price that only the user can weigh, so it is a note."""


def saving(share: float, seen: Iterable[Seen]) -> dict[Seen, float]:
    return dict.fromkeys(seen, share)


def place_of(statement: Statement, node: ast.expr) -> Place:
    """The line of `node`, in a statement of several."""
    line = (node.func.end_lineno if isinstance(node, ast.Call) else None) or node.lineno
    place = statement.at(statement.node).place
    return Place(place.file, line, place.function, user=True)


def bracketed(call: Call, code: str) -> str:
    """`code`, ready to take the place of `call`."""
    is_operand = isinstance(next(call.excerpt.ancestors(call.node)), _OPERATIONS)
    return f"({code})" if is_operand and not isinstance(ast.parse(code, mode="eval").body, _ATOMS) else code


def free_name(statement: Statement, name: str) -> str:
    """For a variable of the faster form, which must not overwrite one of the user's."""
    taken = {node.id for node in ast.walk(statement.excerpt.tree) if isinstance(node, ast.Name)}
    taken |= {node.arg for node in ast.walk(statement.excerpt.tree) if isinstance(node, ast.arg)}
    return next(each for number in count(1) if (each := f"{name}_{number}".removesuffix("_1")) not in taken)


def is_repeated(profile: Profile, site: Site, node: ast.AST) -> bool:
    """Whether `node` runs again and again: in a loop, under a caller's loop, or in task after task."""
    callers = {each.stack[depth] for each in site.seen for depth in each.user_depths[:-1]}
    looping = (place.function.endswith(("comp>", "expr>")) or _has_loop(profile, place) for place in callers)
    return site.statement.repeats(node) or any(looping) or profile.is_done_in_every_task(site.seen)


def _has_loop(profile: Profile, place: Place) -> bool:
    statement = profile.statement(place)
    return bool(statement and (statement.loops or any(isinstance(n, Comprehension) for n in statement.expressions)))


def operator_sites(profile: Profile) -> Iterator[tuple[Statement, list[Seen], bool]]:
    """Statements, with the samples that their operators may have caused, and whether those were seen exactly there."""
    found: dict[ast.stmt, tuple[Statement, list[Seen]]] = {}
    for site in profile.sites:
        for each in site.own:
            blamed = [site.statement] if each.is_exact else with_callees(suspects(profile, each)) or [site.statement]
            if not each.is_exact and any(_may_be_costly(profile, statement) for statement in blamed):
                continue
            for statement in {statement.node: statement for statement in blamed}.values():
                found.setdefault(statement.node, (statement, []))[1].append(each)
    for statement, seen in found.values():
        is_certain = 2 * sum(each.sample.seconds * each.is_exact for each in seen) > sum(e.sample.seconds for e in seen)
        yield statement, [each for each in seen if each.is_exact or not is_certain], is_certain


def operators_holding_loop(profile: Profile, site: Site) -> list[Seen]:
    """Its own samples, if its operators take most of its loop's time. An operator on small values never does."""
    loop = next((set(ast.walk(each.node)) for each in site.statement.loops), set())
    loop_s = seconds_of({seen for each in profile.sites if each.statement.node in loop for seen in each.seen})
    own = [each for each in site.exact if not each.beneath]
    operators_s = sum(each.sample.seconds * each.sample.operator_share for each in own)
    return own if operators_s > _MOST_OF_LOOP * loop_s > 0 else []


def _may_be_costly(profile: Profile, statement: Statement) -> bool:
    """A power or a sum of arrays can take as long as any search, and the probe cannot tell which one did."""
    operations = [node for node in statement.expressions if isinstance(node, ast.BinOp)]
    operands = (ast.unparse(side) for node in operations for side in (node.left, node.right))
    has_power = any(isinstance(node.op, ast.Pow | ast.MatMult) for node in operations)
    return has_power or any(profile.dimensions(statement, name) for name in operands)


def recorded_calls(profile: Profile, *names: str) -> Iterator[tuple[Statement, Call]]:
    """Anywhere in the recorded source. A lazy engine runs a call long after its line, which is then in no stack."""
    for file, text in profile.view.run.excerpts.items():
        excerpt = parsed(text)
        for node in ast.walk(excerpt.tree) if excerpt else ():
            if excerpt and isinstance(node, ast.Call) and called_name(node) in names:
                holder = next(each for each in excerpt.ancestors(node) if isinstance(each, ast.stmt))
                statement = Statement(excerpt, holder, Place(file, holder.lineno, "", user=True)).at(holder)
                yield statement, Call(excerpt, holder, node)


def called_name(call: ast.Call) -> str:
    return last_name(call.func)


def calls_in(node: ast.AST) -> list[ast.Call]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Call)]


def names_in(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)}
