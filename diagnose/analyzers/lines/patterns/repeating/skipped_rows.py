"""Each task reads its part of a CSV file by skipping the rows before it, which means reading them too."""

from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_SAVED = 0.95  # Of the time that pandas takes to get to the first row.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("read_csv", "read_table"):
        statement = site.statement
        path, skipped, count = call.argument("filepath_or_buffer", 0), call.argument("skiprows"), call.argument("nrows")
        if not (path and skipped and count and is_repeated(profile, site, call.node)):
            continue
        if is_invariant(statement, path) and not is_invariant(statement, skipped):
            reader = call.text_of(call.node.func) + f"({call.text_of(path)}, chunksize={call.text_of(count)})"
            skipping = (each for each in site.own if any(place.function == "_make_engine" for place in each.beneath))
            yield Match(
                action="read-once",
                title="A file is read from its start for each part",
                place=place_of(statement, call.node),
                why="To skip rows, pandas has to read them. So each part reads all the parts before it.",
                fix="Read the file once in the main process, and hand the tasks its parts. Or split it into files.",
                code=[f"parts = {reader}"],
                gains=saving(_SAVED, skipping),
            )
