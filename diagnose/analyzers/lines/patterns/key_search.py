"""A loop or comprehension of the user's that looks through a whole list for the record with some key."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant, varying
from diagnose.analyzers.lines.match import Match, called_name, is_repeated, names_in, place_of
from diagnose.analyzers.lines.passes import length_of, most_passes
from diagnose.analyzers.lines.patterns.list_search import LONG, SAVED, TITLE
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.source import Statement

_Loop = ast.For | ast.comprehension


def find(profile: Profile) -> Iterator[Match]:
    searches: dict[_Loop, tuple[Statement, ast.expr, list[Site]]] = {}
    for site in profile.sites:
        for statement, loop, test in _searches(profile, site.statement):
            searches.setdefault(loop, (statement, test, []))[2].append(site)
    for loop, (statement, test, sites) in searches.items():
        match test:
            case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                item = names_in(loop.target, ast.Store)
                wanted, key = sorted([left, right], key=lambda side: bool(names_in(side) & item))
                is_by_key = names_in(key) and names_in(key) <= item and not names_in(wanted) & item
                if not is_by_key or not names_in(wanted) or _sets_keys(statement, key):
                    continue
                if _is_same_long_list(profile, statement, loop, sites[0]):
                    yield _match(statement, loop, key, wanted, sites)


def _searches(profile: Profile, statement: Statement) -> Iterator[tuple[Statement, _Loop, ast.expr]]:
    """Loops with one test, that stop at the first hit or run for each of many keys. A mere filter is neither."""
    for loop in (statement, *statement.loops[:1]):
        match loop.node:
            case ast.For(body=[ast.If(test=test, body=then, orelse=[]) as branch]) as node:
                stops = isinstance(then[-1], ast.Return | ast.Break)
                if statement.node in (node, branch) and (stops or most_passes(profile, loop, node) >= LONG):
                    yield loop, node, test
    for each in statement.expressions:
        match each:
            case ast.GeneratorExp(generators=[only]) | ast.ListComp(generators=[only]) if len(only.ifs) == 1:
                outer = next(statement.excerpt.ancestors(each))
                is_next = isinstance(outer, ast.Call) and called_name(outer) == "next"
                if is_next or isinstance(outer, ast.Subscript) or most_passes(profile, statement, each) >= LONG:
                    yield statement, only, only.ifs[0]


def _sets_keys(statement: Statement, key: ast.expr) -> bool:
    """Whether a loop around it sets that field of some record. The dict would then be out of date."""
    nodes = (node for loop in statement.loops[-1:] for node in ast.walk(loop.node))
    fields = (node for node in nodes if isinstance(node, ast.Attribute | ast.Subscript))
    return any(isinstance(node.ctx, ast.Store) and _field(node) == _field(key) for node in fields)


def _field(node: ast.expr) -> str:
    """`.city` or `["city"]`."""
    return ast.unparse(node).removeprefix(ast.unparse(getattr(node, "value", node)))


def _is_same_long_list(profile: Profile, statement: Statement, loop: _Loop, site: Site) -> bool:
    """An index pays only if it serves many searches."""
    if length_of(profile, statement, loop.iter) < LONG or not is_repeated(profile, site, loop.iter):
        return False
    whole = loop if isinstance(loop, ast.For) else next(statement.excerpt.ancestors(loop))
    if statement.repeats(whole):
        return not names_in(loop.iter) & varying(statement, whole)
    return is_invariant(statement, loop.iter)


def _match(statement: Statement, loop: _Loop, key: ast.expr, wanted: ast.expr, sites: list[Site]) -> Match:
    items, item = statement.text_of(loop.iter), statement.text_of(loop.target)
    searching = (each for site in sites for each in site.own if not each.beneath)
    return Match(
        action="index-by-key",
        title=TITLE,
        place=place_of(statement, loop.iter),
        why=f"Each search goes through `{items}` item by item, to compare `{statement.text_of(key)}`.",
        fix=f"Sort `{items}` into a dict by that key, once. Each search then gets only the items that match.",
        code=[
            "by_key = {}  # once, not for each search",
            f"for {item} in {items}:",
            f"    by_key.setdefault({statement.text_of(key)}, []).append({ast.unparse(loop.target)})",
            statement.with_replaced(loop.iter, f"by_key.get({statement.text_of(wanted)}, [])"),
        ],
        # What is done with the items that match takes as long as before.
        gains={each: SAVED * (1 - (each.sample.call_share or 0.0)) for each in searching},
    )
