"""What the `diagnose` marker does to a test."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from diagnose.api.watching import Watch
from diagnose.errors import DiagnoseError
from diagnose.gate.rules import ANY, Rules
from diagnose.reports.text import GATE_WORDS, plain
from diagnose.workflows.gating import config
from diagnose.workflows.gating.baseline import load_baseline, save_baseline
from diagnose.workflows.gating.steps import Gating


def put_under_gate(item: pytest.Item, marker: pytest.Mark) -> None:
    """The test's body is watched; its fixtures are not."""
    try:
        gating = _gating(item, marker)
    except DiagnoseError as error:
        raise _failure(str(error)) from None

    def run_test() -> None:
        __tracebackhide__ = True
        with Watch(None, show=False, name=item.name) as block:
            type(item).runtest(item)
        try:
            _judge(item, block, gating)
        except DiagnoseError as error:
            raise _failure(str(error)) from None

    item.runtest = run_test  # type: ignore[method-assign]


def _gating(item: pytest.Item, marker: pytest.Mark) -> Gating:
    if marker.args:
        raise DiagnoseError('The diagnose marker takes only keywords, as in diagnose(fail_on="any").')
    given = {name: str(value) if isinstance(value, Path) else value for name, value in marker.kwargs.items()}
    # The project's budgets are for a whole job, but what it accepts holds for a test as well.
    accepted = {"accept": config.from_project(item.path.parent).get("accept", ())}
    settings = config.merged(accepted, config.from_table(given, "the diagnose marker", item.path.parent))
    path = settings.pop("baseline", None)
    rules = Rules(**settings)
    if path is None:
        return Gating(rules if rules.needs_no_baseline else replace(rules, fail_on=(ANY,)))
    if item.config.getoption("diagnose_save_baselines"):
        return Gating(rules, save_to=path)
    if not path.exists():
        raise DiagnoseError(f"There is no baseline {path}. Make it with: pytest --diagnose-save-baselines")
    return Gating(rules, load_baseline(path))


def _judge(item: pytest.Item, block: Watch, gating: Gating) -> None:
    analysis = block.diagnosis._analysis
    gate = gating.decide([analysis])
    if gate and gate.result != "passed":
        item.add_report_section("call", "diagnose", str(block.diagnosis))
        raise _failure(f"{GATE_WORDS[gate.result]}: {gate.reasons[0]}", *gate.reasons[1:])
    if gating.save_to:
        gating.save_to.parent.mkdir(parents=True, exist_ok=True)
        item.add_report_section("call", "diagnose", save_baseline([analysis.run], gating.save_to))


def _failure(*lines: str) -> BaseException:
    return pytest.fail.Exception("\n".join(map(plain, lines)), pytrace=False)
