"""A `multiprocessing.Value` that a loop adds to, pass by pass."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, saving
from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Statement

_SAVED = 0.9


def find(profile: Profile) -> Iterator[Match]:
    blocks: defaultdict[ast.stmt, list[Seen]] = defaultdict(list)
    statements: dict[ast.stmt, Statement] = {}
    for site in profile.sites:
        for block in (site.statement, *site.statement.enclosing[:1]):
            if block.loops and block.call("get_lock") and isinstance(block.node, ast.With):
                blocks[block.node] += site.exact
                statements[block.node] = block
    for node, seen in blocks.items():
        match node:
            case ast.With(body=[ast.AugAssign(target=ast.Attribute(attr="value"), op=ast.Add()) as adding]):
                if _is_plain(adding.value) and not _is_read_in_loop(statements[node], adding):
                    yield _match(statements[node], adding, seen)


def _is_plain(amount: ast.expr) -> bool:
    """A call may be what takes the time."""
    return not any(isinstance(node, ast.Call) for node in ast.walk(amount))


def _is_read_in_loop(block: Statement, adding: ast.AugAssign) -> bool:
    """Such as to stop at a total."""
    counter = ast.unparse(adding.target)
    uses = (node for node in ast.walk(block.loops[-1].node) if isinstance(node, ast.Attribute))
    return any(node is not adding.target and ast.unparse(node) == counter for node in uses)


def _match(block: Statement, adding: ast.AugAssign, seen: list[Seen]) -> Match:
    counter, amount = block.text_of(adding.target), block.text_of(adding.value)
    return Match(
        action="count-locally",
        title="A shared counter is updated for each item",
        place=block.at(block.node).place,
        why=f"Each change of `{counter}` takes and releases a lock that all workers share.",
        fix="Count in a plain variable, and add that once. Begin with `count = 0`:",
        code=[f"count += {amount}  # in place of this block", f"{block.text} {counter} += count  # after the loop"],
        setting=counter,
        gains=saving(_SAVED, seen),
    )
