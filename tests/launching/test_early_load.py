"""The analyzers load while the job runs only if that takes no core from anybody."""

from types import SimpleNamespace

import pytest

from diagnose.workflows import live

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(("busy", "idle", "loads"), [(0.5, 1.5, 1), (0.5, 0.1, 0), (1.9, 30.0, 0), (None, 2.0, 0)])
def test_they_load_once_and_only_on_a_core_that_is_the_jobs_and_idle(monkeypatch, busy, idle, loads):
    loaded = []
    monkeypatch.setattr(live, "idle_cores", lambda: idle)
    monkeypatch.setattr(live, "load_analyzers", lambda: loaded.append(True))
    early = live.EarlyLoad(SimpleNamespace(busy_cores=lambda _: busy), cores=2)

    early.check()
    early.check()

    assert len(loaded) == loads
