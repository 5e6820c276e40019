"""An array of an `.npz` file, which NumPy reads anew at each `archive["name"]`."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import varying
from diagnose.analyzers.lines.match import Match, free_name, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library

_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement, reading = site.statement, [each for each in site.own if _reads_member(each)]
        members = [node for node in statement.expressions if _is_member(node)] if reading else []
        if not members or not statement.repeats(members[0]) or names_in(members[0]) & varying(statement, members[0]):
            continue
        names = {text: free_name(statement, _name_for(text)) for text in map(statement.text_of, members)}
        changed = statement.with_all_replaced({node: names[statement.text_of(node)] for node in members})
        yield Match(
            action="read-member-once",
            title="The same data is loaded again and again",
            place=place_of(statement, members[0]),
            why=f"`{statement.text_of(members[0])}` reads the whole array from the file each time that it runs.",
            fix="Read it once, above the loop.",
            code=[*(f"{name} = {text}" for text, name in names.items()), changed],
            gains=saving(_SAVED, reading),
        )


def _reads_member(seen: Seen) -> bool:
    files = ("numpy/lib/_npyio_impl.py", "numpy/lib/npyio.py")
    return any(place.function == "__getitem__" and in_library(place, *files) for place in seen.beneath[:1])


def _is_member(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(value=ast.Name(), slice=ast.Constant(value=str(key)), ctx=ast.Load()):
            return key.isidentifier()
    return False


def _name_for(text: str) -> str:
    return "_".join(part.strip("\"']") for part in text.split("["))
