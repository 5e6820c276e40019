import io
import math
import re

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from diagnose.analyzers.diagnosis import Curve, HotLine
from diagnose.gate.result import Gate
from diagnose.recording.model import Job
from diagnose.reports.rows import other_rows
from diagnose.reports.terminal.findings import sparkline
from diagnose.reports.terminal.report import print_finding, print_report
from diagnose.reports.text import file_name, job_name, plain, short_file_name
from tests.support import made_up


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm-256color")


def printed(diagnosis, encoding="utf-8", gate=None):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    print_report(diagnosis, stream, gate=gate)
    stream.seek(0)
    return stream.read()


def test_the_first_screen():
    shares = {"compute": 0.25, "serialize": 0.1, "transfer": 0.15, "queue_wait": 0.5}
    run = made_up.run([made_up.worker("Worker-1", shares), made_up.worker("Worker-2", shares)])
    assert printed(made_up.diagnosis(made_up.finding(), of=run)).splitlines() == [
        "train.py  ·  40.0 s  ·  2 workers on 2 cores  ·  23% efficient",
        "",
        "✖ Communication overhead: about 27.0 s of 40.0 s could be saved",
        "  Workers spend 0.2 s on a task and wait 1.1 s for it to arrive. Each of 120",
        "  tasks carries the same 96 MB `Model`.",
        "  train.py:58 in fit    pool.map(partial(score, model), chunks)",
        "  Fix: Send it once:",
        "      Pool(initializer=keep, initargs=(model,))",
        "",
        "worker                tasks  memory  where the time went                    busy",
        "Worker-1                 30  200 MB  █████████▓▓▓▓▒▒▒▒▒▒··················   25%",
        "Worker-2                 30  200 MB  █████████▓▓▓▓▒▒▒▒▒▒··················   25%",
        "driver (your script)         200 MB  ██···································    5%",
        "  █ computing   ▓ packing data (pickling)   ▒ moving data",
        "  · waiting for work or results",
    ]


@pytest.mark.parametrize("columns", [24, 40, 60, 80, 200])
@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "latin-1", "cp1252"])
def test_it_fits_any_width_and_encoding(monkeypatch, columns, encoding):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = printed(made_up.full_diagnosis("名前" * 30), encoding).splitlines()
    assert max(map(cell_len, lines)) <= min(columns, 100)
    assert len({cell_len(line) for line in lines if re.search(r"  \d+%$", line)}) == 1


def test_a_figure_stays_on_the_line_of_its_unit():
    finding = made_up.finding(evidence=["x" * 74 + " 3.5 s wasted."])
    assert "\n  3.5 s wasted.\n" in printed(made_up.diagnosis(finding))


def test_ascii_has_its_own_signs():
    report = printed(made_up.full_diagnosis(), "ascii")
    assert "- 120 x 96 MB" in report
    assert "# computing" in report
    assert "\\" not in report


def test_text_from_the_job_stays_text(monkeypatch):
    report = printed(made_up.full_diagnosis(made_up.HOSTILE + "\udc80:smile:"))
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", report)
    assert r"[boldred]x[/]\x1b[31m" in "".join(report.split())
    assert ":smile:" in report


def test_no_line_can_be_taken_for_a_command_to_a_ci_runner():
    for text in (made_up.HOSTILE, "::error::x", "x " * 39 + "::error::x"):
        lines = printed(made_up.full_diagnosis(text)).splitlines()
        assert not [line for line in lines if line.lstrip().startswith("::")]


def test_colour_only_on_a_terminal_that_wants_it(monkeypatch):
    colour = re.compile(r"\x1b\[[\d;]*3\dm")
    assert "\x1b" not in printed(made_up.full_diagnosis())
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert colour.search(printed(made_up.full_diagnosis()))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not colour.search(printed(made_up.full_diagnosis()))


def test_many_workers_are_grouped_and_outliers_shown():
    diagnosis = made_up.diagnosis(made_up.finding(workers=[7]), of=made_up.run(200))
    diagnosis.workers[149] = replace(diagnosis.workers[149], outlier=True)
    rows = [re.split(r"\s\s+", line)[:2] for line in printed(diagnosis).splitlines() if "200 MB" in line]
    assert rows[:-1] == [["Worker-8", "30"], ["Worker-150", "30"], ["198 others", "5,940"]]


def test_workers_are_grouped_by_host():
    diagnosis = made_up.diagnosis(of=made_up.run(40))
    diagnosis.workers[:10] = [replace(worker, host="slow") for worker in diagnosis.workers[:10]]
    assert re.findall(r"^\d+ on \w+", printed(diagnosis), re.M) == ["10 on slow", "30 on here"]


@pytest.mark.parametrize("life_s", [1, 1.001])
def test_short_lived_workers_are_counted_at_a_time(life_s):
    workers = [made_up.worker(f"Worker-{n}", start=n // 2, end=n // 2 + life_s) for n in range(60)]
    report = printed(made_up.diagnosis(of=made_up.run(workers)))
    assert "60 workers (2 at a time) on 2 cores" in report
    assert len(report.splitlines()) < 12


def test_a_script_without_workers_shows_its_lines():
    report = printed(made_up.diagnosis(of=made_up.run(0), hot_lines=[HotLine(made_up.TASK, 31.0, "compute")]))
    assert "no workers, 2 cores" in report
    assert "driver (your script)" in report
    assert "31.0 s  train.py:12 in score  return model.predict(chunk)" in report


def test_what_was_not_measured_is_not_shown_as_idle():
    diagnosis = made_up.diagnosis(of=made_up.run(1), verdict="inconclusive", summary="No probe ran.", others=[])
    diagnosis.workers[0] = replace(diagnosis.workers[0], time_s={"compute": None, "other": 40.0})
    report = printed(diagnosis)
    assert "? Inconclusive\n  No probe ran." in report
    assert " 0%" not in report


def test_a_failed_job_and_the_gate_are_told():
    run = made_up.run(job=Job(["x.py"], 40.0, exit_code=7, ended_by="exit"))
    report = printed(made_up.diagnosis(of=run), gate=Gate("failed", ["Too slow."]))
    assert "exit status 7" in report
    assert report.endswith("✖ Gate failed\n  Too slow.\n")


def test_one_finding_alone():
    stream = io.StringIO()
    print_finding(made_up.diagnosis(), made_up.finding("hang", saving_s=None), stream)
    assert stream.getvalue().startswith("✖ Hang\n  Workers spend")


@pytest.mark.parametrize(
    ("curve", "line"),
    [
        (Curve("", [1e0, 1e-4, 1e-7], log_scale=True), "█▄▁"),
        (Curve("", [1.0, 1.0], threshold=1e-6, log_scale=True), "██"),
        (Curve("", [1.0, 1.01, 0.99]), "███"),
        (Curve("", [-1.7e308, 1.7e308, math.inf, math.nan]), "▁█  "),
        (Curve("", [0.0], log_scale=True), " "),
    ],
)
def test_sparklines(curve, line):
    assert sparkline(curve, 10) == line


def test_names():
    run = made_up.run()
    assert file_name(run, "/job/pkg/a.py") == "pkg/a.py"
    assert file_name(run, "/jobs/a.py") == "/jobs/a.py"
    assert file_name(run, "/job/.venv/lib/site-packages/dask/base.py") == "dask/base.py"
    elsewhere = made_up.run(job=Job(["python", "../far/a.py"], 1, directory="/job"))
    assert (file_name(elsewhere, "/far/b.py"), short_file_name(elsewhere, "/far/b.py")) == ("/far/b.py", "b.py")
    assert job_name(made_up.run(job=Job(["/bin/python3", "-m", "a.b", "c d"], 1))) == "-m a.b 'c d'"
    assert plain("é\x1b[0m\u202e\udc80\n") == r"é\x1b[0m\u202e\udc80\n"


@pytest.mark.parametrize(("role", "name"), [("process", "2 processes"), ("nanny", "2 nannies")])
def test_rows_have_the_right_plural(role, name):
    run = made_up.run()
    account = replace(made_up.account(run, run.threads[0]), role=role)
    assert [row.name for row in other_rows(made_up.diagnosis(of=run, others=[account] * 2))] == [name]


def test_a_fix_that_mends_two_findings_is_printed_once():
    findings = [made_up.finding(advice="Join them:\nboth(item)") for _ in range(2)]

    text = printed(made_up.diagnosis(*findings))

    assert (text.count("both(item)"), text.count("Fix: The same as above.")) == (1, 1)
