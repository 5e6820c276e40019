"""`jsonschema.validate`, which first checks the schema itself."""

from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, free_name, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library

_SAVED = 0.99


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("validate"):
        statement, checking = site.statement, [each for each in site.own if _checks_schema(each)]
        document, schema = call.argument("instance", 0), call.argument("schema", 1)
        if not (checking and document and schema and len(call.arguments) == 2):
            continue
        if is_invariant(statement, schema) and is_repeated(profile, site, call.node):
            name, given = free_name(statement, "validator"), call.text_of(schema)
            yield Match(
                action="validate-once",
                title="A schema is checked again for each document",
                place=place_of(statement, call.node),
                why=f"Each `{call.callee}` checks `{given}` itself, before it looks at `{call.text_of(document)}`.",
                fix="Make one validator, and use it for all. Of several errors it raises the first, not the likeliest.",
                code=[
                    "from jsonschema.validators import validator_for",
                    f"{name} = validator_for({given})({given})  # once",
                    call.replaced_by(f"{name}.validate({call.text_of(document)})"),
                ],
                gains=saving(_SAVED, checking),
            )


def _checks_schema(seen: Seen) -> bool:
    return any(place.function == "check_schema" and in_library(place, "jsonschema/") for place in seen.beneath)
