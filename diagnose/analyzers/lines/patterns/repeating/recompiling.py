"""Regular expressions that are compiled again and again."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library

_USES = ("search", "match", "fullmatch", "findall", "finditer", "sub", "subn", "split")
_MODULES = ("re/__init__.py", "re.py", "regex/")
_SAVED = 0.97  # Each pattern is still compiled once.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("compile", *_USES):
        compiling = [each for each in site.own if _compiles(each, call.name)]
        if not compiling or not call.node.args:
            continue
        is_used_in_loop = call.name != "compile" and site.statement.repeats(call.node)
        if not is_used_in_loop and not profile.is_done_in_every_task(compiling):
            continue
        pattern, *rest = map(call.text_of, call.node.args)
        options = [call.text_of(each) for each in call.node.keywords if each.arg != "flags"]
        flags = call.argument("flags", {"compile": 1, "split": 3, "sub": 4, "subn": 4}.get(call.name, 2))
        if flags in call.node.args:
            rest.pop()
        faster = f"compiled({pattern}, {call.text_of(flags)})" if flags else f"compiled({pattern})"
        if call.name != "compile":
            faster += f".{call.name}({', '.join([*rest, *options])})"
        why = f"Each `{call.callee}` has to find its pattern among the compiled ones again."
        if any(len(each.beneath) > 3 for each in compiling):
            why = f"`re` keeps only 512 compiled patterns. The job uses more, so `{call.callee}` compiles them anew."
        yield Match(
            action="compile-once",
            title="Patterns are compiled again and again",
            place=place_of(site.statement, call.node),
            why=why,
            fix="Compile each pattern once, and keep it.",
            code=["compiled = functools.cache(re.compile)  # at the top of the file", call.replaced_by(faster)],
            setting=call.callee,
            gains=saving(_SAVED, compiling),
        )


def _compiles(seen: Seen, use: str) -> bool:
    frames = [place.function for place in seen.beneath if in_library(place, *_MODULES)]
    return frames[:2] == [use, "_compile"]
