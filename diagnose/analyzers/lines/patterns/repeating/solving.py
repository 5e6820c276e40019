"""A system of equations that is solved from the start for each right-hand side."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, free_name, place_of, saving
from diagnose.analyzers.lines.passes import most_passes
from diagnose.analyzers.lines.profile import Profile, seconds_of
from diagnose.analyzers.lines.steadiness import repetition_of

_FEWEST_PASSES = 5
_SAVED = 0.9  # To apply the factors takes a tenth of the time or less.
_MOSTLY = 0.9
_FORMS = {
    "spsolve": ("from scipy.sparse.linalg import splu", "splu({matrix}.tocsc())", "{factors}.solve({side})"),
    "solve": ("from scipy.linalg import lu_factor, lu_solve", "lu_factor({matrix})", "lu_solve({factors}, {side})"),
}


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls(*_FORMS):
        statement = site.statement
        if len(call.node.args) != 2 or not statement.repeats(call.node):
            continue
        matrix, side = call.node.args
        if not repetition_of(statement, matrix) or repetition_of(statement, side):
            continue
        if 0 < (passes := most_passes(profile, statement, call.node)) < _FEWEST_PASSES:
            continue
        if call.name == "solve" and profile.dimensions(statement, call.text_of(matrix)) != 2:
            continue
        importing, factoring, solving = _FORMS[call.name]
        # A small system's time is in Python's checks, which the other form makes too.
        solves = [each for each in site.own if each.is_in("linalg/") and each.stack[-1].function == call.name]
        share = _SAVED * (1 - 1 / passes if passes else 1)
        factors = free_name(statement, "factors")
        yield Match(
            action="factor-once",
            title="The same matrix is factored again and again",
            place=place_of(statement, call.node),
            why=f"Most of `{call.name}` goes to factoring `{call.text_of(matrix)}`, which is the same each time.",
            fix="Factor it once, and use the factors for each right-hand side.",
            code=[
                importing,
                f"{factors} = {factoring.format(matrix=call.text_of(matrix))}  # before the loop",
                call.replaced_by(solving.format(factors=factors, side=call.text_of(side))),
            ],
            gains=saving(share, solves if seconds_of(solves) > _MOSTLY * seconds_of(site.own) else []),
        )
