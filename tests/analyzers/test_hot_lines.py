"""Where the time goes, on made-up runs whose true answers are known."""

import json

import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.lines.hot import _qualified
from diagnose.recording.place import Place
from diagnose.reports.ci.markdown import render_markdown
from diagnose.reports.exports.json_report import render_json
from diagnose.reports.html.page import render_html
from diagnose.reports.line_rows import line_rows
from diagnose.reports.terminal.report import render_text
from tests.support.hot_code import Hot, hot_run
from tests.support.pipelines import Pipeline

CODE = """
def work(seed):
    for k in range(60):
        base = draw(seed + k)
        big = base**40_000  # power
        low = big & 0xFFFF
        digits += len(str(low))  # count
    return hashlib.sha256(digits)  # digest
"""


def test_a_line_has_its_library_call_its_native_time_and_its_gain():
    run, places = hot_run(Hot(CODE, "digest", "call"))

    diagnosis = analyze(run)

    [line] = diagnosis.hot_lines
    assert (line.place, line.is_exact, line.call, line.native_share) == (places["digest"], True, "hashlib.sha256", 1)
    assert (line.gain_if_halved_s, line.gain_if_free_s) == pytest.approx((5, 10), rel=0.02)
    assert [each.place for stage in diagnosis.stages for each in stage.hot_lines] == [line.place]


def test_a_line_in_two_states_has_its_gain_once():
    run, _ = hot_run(Hot(CODE, "digest", "call"))
    for worker in run.workers:
        worker.samples.append(replace(worker.samples[0], state="io", seconds=1.0, when=None))

    assert [bool(row.gain) for row in line_rows(analyze(run), most_stages=1, most_lines=3)] == [True, False]


def test_the_time_of_a_loop_on_one_line_is_not_given_to_the_call_in_its_header():
    run, _ = hot_run(Hot("def work(end):\n    while time.time() < end: sum(range(10_000))  # spin\n", "spin", "call"))

    assert [line.call for line in analyze(run).hot_lines] == [""]


def test_a_frozen_module_goes_by_its_name():
    places = [Place("<frozen importlib._bootstrap>", 1, "_find_and_load"), Place("<frozen os>", 1, "makedirs")]

    assert list(map(_qualified, places)) == ["importlib", "os.makedirs"]


def test_a_line_off_the_critical_path_gains_nothing():
    run, places = hot_run(Hot(CODE, "power"), lanes=[[(0, 10)], [(0, 6)]])
    run.frames.append(places["digest"])
    run.stacks.append([len(run.frames) - 1])
    run.workers[1].samples = [replace(run.workers[1].samples[0], stack=2)]

    diagnosis = analyze(run)

    gains = {line.place: line.gain_if_free_s for line in diagnosis.hot_lines}
    assert gains == pytest.approx({places["power"]: 4, places["digest"]: 0}, abs=0.1)
    assert "making it faster gains nothing" in render_text(diagnosis)


def test_a_line_knows_the_share_of_its_whole_function():
    run, places = hot_run(Hot(CODE, "power"))
    run.frames.append(places["digest"])
    run.stacks.append([len(run.frames) - 1])
    run.workers[1].samples = [replace(run.workers[1].samples[0], stack=2)]

    shares = [(line.share, line.function_share) for line in analyze(run).hot_lines]

    assert shares == [pytest.approx((0.5, 1))] * 2


def test_a_gain_that_is_mostly_made_in_other_stages_says_so():
    diagnosis = analyze(Pipeline().even(10, 40).even(11, 10).run())

    gains = [row.gain for row in line_rows(diagnosis, most_stages=2, most_lines=1)]

    assert gains[1].startswith("It takes 80.0 s more in other stages. The job gains 25.0 s if it is twice as fast")


def test_time_seen_only_from_inside_is_blamed_on_the_lines_since_the_last_call():
    run, places = hot_run(Hot(CODE, "count", "call", is_exact=False))

    diagnosis = analyze(run)

    [line] = json.loads(render_json(diagnosis))["hot_lines"]
    assert (line["exact"], line["first_line"], line["last_line"]) == (False, places["power"].line, places["count"].line)
    assert line["native_s"] is None
    assert "train.py:5-7" in render_text(diagnosis)


@pytest.mark.parametrize("render", [render_text, render_markdown, render_html])
def test_every_report_shows_the_line_its_call_and_its_gain(render):
    report = render(analyze(hot_run(Hot(CODE, "digest", "call"))[0]))

    for part in ("train.py:8", "hashlib.sha256", "100% native", "5.0 s if it is twice as fast"):
        assert part in report
