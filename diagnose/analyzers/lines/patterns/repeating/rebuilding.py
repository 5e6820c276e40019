"""A tool that is slow to make and can be used any number of times, made anew for each use."""

from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.patterns.repeating.reloading import kept_once
from diagnose.analyzers.lines.profile import Profile, Seen, Site
from diagnose.analyzers.lines.purity import is_only_costly_call
from diagnose.analyzers.source import Call

# Using one leaves it as it is. So a `Faker` or a `Workbook` does not belong here.
_MAKERS = (
    *("from_crs", "from_epsg", "Proj", "TimezoneFinder", "UnitRegistry"),
    *("words", "SentimentIntensityAnalyzer", "SpellChecker", "Lark"),
    *("Template", "from_string", "XMLSchema", "XSLT", "truetype", "CascadeClassifier"),
)
_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    for_threads = " If it is not safe to share, give each thread its own." if profile.view.uses_threads else ""
    for site, call in profile.calls(*_MAKERS):
        statement = site.statement
        if call.name == "words" and not call.receiver.endswith("stopwords"):
            continue
        if is_invariant(statement, call.node) and is_repeated(profile, site, call.node):
            yield Match(
                action="load-once",
                title="The same object is built again and again",
                place=place_of(statement, call.node),
                why=f"`{call.callee}` builds the same thing each time that it runs.",
                fix=f"Build it once in each worker, and keep it.{for_threads}",
                code=kept_once(statement, call, "built_once"),
                setting=call.text_of(call.node),
                gains=saving(_SAVED, _time_in(site, call)),
            )


def _time_in(site: Site, call: Call) -> list[Seen]:
    if is_only_costly_call(site.statement, call):
        return site.exact
    entered = (call.name, "__init__", "__new__")
    return [each for each in site.own if each.beneath and each.beneath[0].function in entered]
