"""`copy.deepcopy` for each item."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_SAVED = 0.9  # A copy of one or two levels is some ten times as fast.
_SHALLOW = {
    "dict": "{{key: copy.copy(value) for key, value in {0}.items()}}",
    "list": "[copy.copy(item) for item in {0}]",
}


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("deepcopy"):
        # An array or a table copies itself in compiled code, as fast as it can be done.
        walking = [each for each in site.own if each.beneath and each.beneath[-1].file.endswith("copy.py")]
        walking = [each for each in walking if len(each.beneath) > 1]
        if walking and call.node.args and is_repeated(profile, site, call.node):
            name = call.text_of(call.node.args[0])
            found = profile.container(site.statement, name)
            yield Match(
                action="shallow-copy",
                title="A deep copy is made for each item",
                place=place_of(site.statement, call.node),
                why=f"`deepcopy` walks every object inside `{name}` in Python, each time.",
                fix="Copy only the levels that you go on to change, and share the rest. This copies the top ones:",
                code=[call.replaced_by(_SHALLOW.get(found.type if found else "", "copy.copy({0})").format(name))],
                setting=name,
                gains=saving(_SAVED, walking),
            )
