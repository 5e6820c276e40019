"""The same archive or folder, gone through for each one of its members."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.patterns.repeating.reloading import kept_once
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.source import Call

_SAVED = 0.95
_OF_INDEXES = ("_RealGetContents", "getmembers")
"""The functions of `zipfile` and `tarfile` that list all members."""


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("ZipFile", "open", "listdir"):
        if not call.node.args or not is_invariant(site.statement, call.node):
            continue
        if call.callee == "os.listdir" and is_repeated(profile, site, call.node):
            yield from _listing(site, call)
        elif call.name == "ZipFile" or call.callee == "tarfile.open":
            yield from _archive(profile, site, call)


def _listing(site: Site, call: Call) -> Iterator[Match]:
    statement = site.statement
    match next(call.excerpt.ancestors(call.node)):
        case ast.Compare(left=name, ops=[ast.In() | ast.NotIn() as test], comparators=[_]) as comparison:
            asking = f"os.path.exists(os.path.join({call.text_of(call.node.args[0])}, {call.text_of(name)}))"
            yield Match(
                action="ask-for-file",
                title="A whole folder is listed to find one file",
                place=place_of(statement, call.node),
                why="Each test reads the names of all files in the folder, and compares them one by one.",
                fix="Ask for that one file.",
                code=[statement.with_replaced(comparison, "not " * isinstance(test, ast.NotIn) + asking)],
                gains=saving(_SAVED, (each for each in site.own if not each.beneath)),
            )


def _archive(profile: Profile, site: Site, call: Call) -> Iterator[Match]:
    statement = site.statement
    inside = (each for each in profile.sites if each.statement.node in ast.walk(statement.node))
    listing = {seen for each in inside for seen in each.own if any(p.function in _OF_INDEXES for p in seen.beneath)}
    if not is_repeated(profile, Site(statement, list(listing)), call.node):
        return
    fix = "Open it once in each worker, and keep it open: use that in place of the `with` block."
    code = kept_once(statement, call, "opened")[:-1]
    if call.name != "ZipFile":
        fix = "A tar file has no index. Unpack it first, or go through it once and hand the tasks what you read."
        code = []
    yield Match(
        action="open-once",
        title="An archive is gone through for each of its members",
        place=place_of(statement, call.node),
        why=f"Each `{call.callee}` lists all members of the archive anew, to find one.",
        fix=fix,
        code=code,
        gains=saving(_SAVED, listing),
    )
