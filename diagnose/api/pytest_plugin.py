"""`@pytest.mark.diagnose(...)` gates one test's parallel work. pytest loads this in every session, so it stays bare."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "write the baselines that diagnose markers name, in place of comparing with them"
    parser.getgroup("diagnose").addoption("--diagnose-save-baselines", action="store_true", help=help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "diagnose(fail_on='any', min_efficiency=, max_wall=, max_memory=, max_serialized=, max_share=, baseline=, "
        "accept=): fail the test if its parallel work breaks these rules",
    )


def pytest_runtest_setup(item: pytest.Item) -> None:
    if marker := item.get_closest_marker("diagnose"):
        from diagnose.api.pytest_gate import put_under_gate

        put_under_gate(item, marker)
