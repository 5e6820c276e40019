"""The same model, fitted to the same data in every task."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, calls_in, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.lines.steadiness import repetition_of
from diagnose.analyzers.source import Call, Statement

_USES = frozenset("predict predict_proba decision_function transform kneighbors score_samples".split())


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("fit"):
        statement = site.statement
        model = statement.target or call.receiver
        if statement.loops or not model.isidentifier() or not _is_always_the_same(statement, call):
            continue
        if _is_used_on_other_data(statement, model) and profile.is_done_in_every_task(site.seen):
            calls = max(sum(group.items or group.count for group in profile.view.groups), 1)
            yield Match(
                action="fit-once",
                title="The same model is fitted in every task",
                place=place_of(statement, call.node),
                why=f"Each call of `{statement.place.function}` fits `{model}` with the same settings and data.",
                fix=f"Fit it once, before the workers start, and keep `{model}` in a global for the tasks to use. "
                "If workers are not forked, pass it through their `initializer`.",
                gains=saving(1 - min(profile.view.peak_lanes / calls, 1), site.seen),
            )


def _is_always_the_same(statement: Statement, call: Call) -> bool:
    """A task that seeds a generator means to get a model of its own."""
    function, made = statement.function, statement.definition(call.receiver)
    model = getattr(made.node if made and made.function is function else call.node.func, "value", None)
    if function is None or not isinstance(model, ast.Call) or not call.node.args:
        return False
    is_seeded = any(called_name(each) == "seed" for each in calls_in(function))
    data = [*call.node.args, *(each.value for each in call.node.keywords)]
    is_plain = all(isinstance(each, ast.Name) for each in data)
    return is_plain and not is_seeded and all(repetition_of(statement, each) for each in (model, *data))


def _is_used_on_other_data(statement: Statement, model: str) -> bool:
    """Else the fits themselves are the point, as in an ensemble or a benchmark."""
    uses = (each for each in calls_in(statement.function or statement.node) if called_name(each) in _USES)
    own = (each for each in uses if model in names_in(each.func))
    return any(not repetition_of(statement.holding(each), argument) for each in own for argument in each.args)
