"""The view during a watch."""

import io
import os
import pty

import pytest
from rich.console import Console

from diagnose.analyzers.analyze import analyze
from diagnose.reports.terminal.live import render
from tests.support import made_up
from tests.support.command import started


@pytest.mark.quick
def test_five_hundred_workers_fit_a_screen_with_the_odd_one_first():
    workers = [made_up.worker(f"idle-{number}", {"queue_wait": 1}) for number in range(499)]
    run = made_up.run(workers=[*workers, made_up.worker("[red]busy\x1b", {"compute": 1})])
    console = Console(file=io.StringIO(), width=80)
    console.print(render(analyze(run), "Watching", height=24))
    lines = console.file.getvalue().splitlines()
    assert len(lines) <= 24
    assert lines[2] == "500 workers: 499 waiting for work, 1 computing"
    assert lines[5].startswith("[red]busy\\x1b")
    assert lines[-1] == "and 485 more"


def test_a_terminal_gets_the_table_and_its_cursor_back(tmp_path, cluster):
    ours, theirs = pty.openpty()
    shown = b""
    with started(
        tmp_path, "attach", cluster.address, "--duration", 100, stderr=theirs, env={"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        while b"w0" not in shown or b"w1" not in shown:
            shown += os.read(ours, 65536)
        process.terminate()
        while b"Recording" not in shown:
            shown += os.read(ours, 65536)
        assert process.wait() == 0
    os.close(ours)
    assert b"waiting for work" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
