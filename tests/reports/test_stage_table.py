"""The table of stages, in each format."""

import json

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.diagnosis import HotLine
from diagnose.recording.place import Place
from diagnose.reports.ci.markdown import render_markdown
from diagnose.reports.exports.json_report import render_json
from diagnose.reports.terminal.report import render_text
from tests.support.pipelines import Pipeline


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def three_steps():
    pipeline = Pipeline().even(10, 50, code="rows = list(pool.imap(parse, files))").serial(11, 5)
    return analyze(pipeline.straggling(12, 45, code="print(sum(pool.map(fit, rows)))").run())


def table_in(diagnosis):
    [table] = [block for block in render_text(diagnosis).split("\n\n") if block.startswith("stage ")]
    return table.splitlines()


def test_the_terminal_shows_each_call_on_the_first_screen():
    diagnosis = three_steps()
    table = table_in(diagnosis)

    assert table == [
        "stage                                  wall  efficient",
        "job.py:10  pool.imap(parse, files)   50.0 s       100%  100% in `work`",
        "job.py:11  step_11()                  5.0 s         0%  not parallel",
        "job.py:12  pool.map(fit, rows)       45.0 s        63%  ▲ straggler",
    ]
    assert table[-1] in render_text(diagnosis).splitlines()[:24]


def test_a_long_file_name_and_a_long_remark_leave_room_for_the_code():
    diagnosis, file = three_steps(), "/job/nightly_customer_report.py"
    diagnosis.run.sources[file] = diagnosis.run.sources["/job/job.py"]
    for stage in diagnosis.stages:
        stage.place = Place(file, stage.place.line, "main", user=True)
    in_parse = Place(file, 3, "parse", user=True)
    diagnosis.stages[0].hot_lines = [HotLine(in_parse, 40, "compute", share=0.4, function_share=0.7)]

    assert table_in(diagnosis)[:2] == [
        "stage in nightly_customer_report.py     wall  efficient",
        "line 10  pool.imap(parse, files)      50.0 s       100%  70% in `parse`",
    ]


def test_many_stages_keep_those_with_a_warning():
    pipeline = Pipeline().straggling(9, 24)
    for number in range(10, 19):
        pipeline.even(number, 8)
    table = table_in(analyze(pipeline.run()))

    assert table[1].endswith("▲ straggler")
    assert table[8].split() == ["3", "more", "stages", "24.0", "s"]


def test_markdown_and_json_have_the_same_stages():
    diagnosis = three_steps()
    stages = json.loads(render_json(diagnosis))["stages"]

    assert "| job.py:12 `pool.map(fit, rows)` | 45.0 s | 63% | 🟠 straggler |" in render_markdown(diagnosis)
    assert [(each["location"]["line"], each["start_s"], each["wall_s"], each["verdict"]) for each in stages] == [
        (10, 0, pytest.approx(50), "healthy"),
        (11, pytest.approx(50), pytest.approx(5), "healthy"),
        (12, pytest.approx(55), pytest.approx(45), "straggler"),
    ]
