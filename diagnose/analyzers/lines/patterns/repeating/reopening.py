"""A file that is opened to append one piece, in each pass of a loop."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import varying
from diagnose.analyzers.lines.match import Match, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.timeline.stacks import short

_SAVED = 0.9  # The line's time also holds the closing, which does the write.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("open"):
        statement, path = site.statement, call.argument("file", 0)
        appends = str(statement.constant(call.argument("mode", 1))).startswith("a")
        if not (appends and path and statement.loops and isinstance(statement.node, ast.With)) or call.receiver:
            continue
        if names_in(path) & varying(statement, call.node):
            continue
        yield Match(
            action="write-once",
            title="A file is opened again for each write",
            place=place_of(statement, call.node),
            why=f"Each pass opens `{call.text_of(path)}`, writes a little, and closes it.",
            # A file that stays open is flushed in mid-line, which would mix the lines of several workers.
            fix=f"Collect the pieces in a list. After the loop at {short(statement.loops[0].place)}, open the file "
            "once, and write them joined, in one call.",
            gains=saving(_SAVED, site.exact),
        )
