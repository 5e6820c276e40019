"""A search that varies only the last step of a scikit-learn pipeline, and fits the steps before it each time."""

import ast
import math
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, called_name, place_of, recorded_calls, saving
from diagnose.analyzers.lines.profile import Profile, Seen, in_library
from diagnose.analyzers.source import Call, Statement

_USUAL_CANDIDATES = 4  # Where the source does not show how many there are.
_ONE_PASS = ("sklearn/preprocessing/", "sklearn/impute/_base.py")  # To hash their data takes as long as to fit them.
_SAVED = 0.9  # The cache hashes the data, and reads the step back from disk.


def find(profile: Profile) -> Iterator[Match]:
    fitting = [each for each in profile.working if _fits_early_step(each)]
    pipelines = list(recorded_calls(profile, "Pipeline", "make_pipeline")) if fitting else []
    searches = list(recorded_calls(profile, "GridSearchCV", "RandomizedSearchCV")) if fitting else []
    if len(pipelines) != 1 or len(searches) != 1:
        return
    (statement, pipeline), grid = pipelines[0], _grid(*searches[0])
    last = _last_step(pipeline)
    if pipeline.argument("memory") or not (grid and last and all(key.startswith(f"{last}__") for key in grid)):
        return
    candidates = math.prod(
        len(each.elts) if isinstance(each, ast.List) else _USUAL_CANDIDATES for each in grid.values()
    )
    yield Match(
        action="use-faster-call",
        title="The same steps of a pipeline are fitted again and again",
        place=place_of(statement, pipeline.node),
        why=f"The search varies only `{last}`, but fits the steps before it anew for each setting.",
        fix="Let the pipeline keep its fitted steps in a folder. Delete that when you are done.",
        code=[pipeline.with_keyword("memory", '"pipeline_cache"')],
        gains=saving(_SAVED * (1 - 1 / max(candidates, 1)), fitting),
    )


def _fits_early_step(seen: Seen) -> bool:
    is_early = any(place.function == "_fit_transform_one" and in_library(place, "sklearn/") for place in seen.stack)
    return is_early and not seen.is_in(*_ONE_PASS)


def _last_step(pipeline: Call) -> str:
    """Its name in a grid."""
    match pipeline.node.args or [each.value for each in pipeline.node.keywords if each.arg == "steps"]:
        case [ast.List(elts=[*_, ast.Tuple(elts=[ast.Constant(value=str(name)), _])])]:
            return name
        case [*_, ast.Call() as step] if pipeline.name == "make_pipeline":
            return called_name(step).lower()
    return ""


def _grid(statement: Statement, search: Call) -> dict[str, ast.expr]:
    """Empty unless it is one dict that is spelled out."""
    given = search.argument("param_grid", 1) or search.argument("param_distributions")
    if isinstance(given, ast.Name) and len(made := statement.definitions(given.id)) == 1:
        given = getattr(made[0].node, "value", None)
    if not isinstance(given, ast.Dict):
        return {}
    return {str(statement.constant(key)): value for key, value in zip(given.keys, given.values, strict=True)}
