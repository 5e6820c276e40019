"""When diagnose looks for a hang, on a made-up clock and with made-up diagnoses."""

import threading
from types import SimpleNamespace

import pytest

from diagnose.analyzers.diagnosis import Finding
from diagnose.workflows import live
from tests.support import made_up


def looks_during(monkeypatch, seconds, busy_cores, findings):
    """The times at which a job was analyzed."""
    job = SimpleNamespace(wall_s=0, ended=threading.Event())
    sampler = SimpleNamespace(cpu_s=0, processes=lambda: ["driver", "worker"])
    session = SimpleNamespace(job=job, sampler=sampler, suspension=SimpleNamespace(paused_s=0), snapshot=lambda: None)
    diagnosis, looks = made_up.full_diagnosis(), []
    diagnosis.findings = findings
    monkeypatch.setattr(live, "diagnose", lambda _: looks.append(job.wall_s) or diagnosis)
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: job.wall_s))
    history = live.CpuHistory(session)
    notice = live.HangNotice(session, history)
    for job.wall_s in range(seconds):
        sampler.cpu_s += busy_cores
        history.note()
        notice.check()
    return looks


def hang(severity):
    return Finding("hang", "Deadlock", ["Each waits for the other."], "Take the locks in one order.", severity)


def test_hang_is_printed_once(monkeypatch, capsys):
    assert looks_during(monkeypatch, 100, 0.01, [hang("critical")]) == [10]
    out, err = capsys.readouterr()
    assert (out, err.count("Each waits for the other.")) == ("", 1)


@pytest.mark.parametrize(("busy_cores", "looks"), [(1.0, []), (0.01, [10, 13, 19, 31, 55])])
def test_busy_job_is_left_alone_and_a_quiet_one_looked_at_ever_more_rarely(monkeypatch, capsys, busy_cores, looks):
    assert looks_during(monkeypatch, 100, busy_cores, [hang("note")]) == looks
    assert capsys.readouterr() == ("", "")
