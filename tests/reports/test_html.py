"""The page in a real browser. `opened` fails a test on any console message or network request."""

import math
from contextlib import ExitStack

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.diagnosis import Curve
from diagnose.gate.result import Gate
from diagnose.recording.loops import Call, ExitTest, Loop, LoopFacts
from diagnose.recording.model import Job, Run, Sample
from diagnose.recording.place import Place
from diagnose.reports.html.page import render_comparison_html, render_html, render_notebook_html
from diagnose.reports.text import plain
from tests.support import made_up
from tests.support.browser import CHROMIUM, chromium, opened, settle
from tests.support.large_run import large_run
from tests.support.pipelines import Pipeline

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")

COMPUTE = [0, 158, 115, 255]
PIXEL = """([row, share]) => {
  const canvas = document.querySelector(".lanes canvas"), area = document.querySelector(".lanes .u-over");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  return [...copy.getImageData(area.offsetLeft + share * area.offsetWidth, area.offsetTop + row, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    with ExitStack() as pages:

        def show(html, **settings):
            (tmp_path / "page.html").write_text(html, encoding="utf-8")
            return pages.enter_context(opened(browser, tmp_path / "page.html", **settings))

        yield show


def colour_at(page, row, share):
    """In the middle of a row of a timeline with few rows, at a share of its width."""
    settle(page)
    return page.evaluate(PIXEL, [36 * row + 18, share])


def two_shifts(*findings):
    """Worker-1 computes in the first half of the run, Worker-2 throughout."""
    workers = [made_up.worker("Worker-1", {"compute": 1}, end=20), made_up.worker("Worker-2", {"compute": 1})]
    return render_html(made_up.diagnosis(*findings, of=made_up.run(workers)))


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1400, "light")])
def test_the_verdict_comes_first_and_nothing_sticks_out(show, width, scheme):
    page = show(render_html(made_up.full_diagnosis("long" * 40)), width=width, color_scheme=scheme)
    headings = page.locator("h2").all_text_contents()
    assert headings[0] == "Communication overhead: about 27.0 s of 40.0 s could be saved"
    assert len(headings) == 3 + 10
    assert page.locator("canvas").count() == 5
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)") == (
        scheme == "light"
    )


def test_zoom_by_drag_button_and_key(show):
    page = show(two_shifts())
    shown = page.locator(".timeline output")
    assert colour_at(page, 1, 0.9) != COMPUTE
    area = page.locator(".lanes .u-over").bounding_box()
    page.mouse.move(area["x"] + area["width"] * 0.1, area["y"] + 10)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.4, area["y"] + 10, steps=3)
    page.mouse.up()
    assert [round(float(end[:-2])) for end in shown.text_content().split(" to ")] == [4, 16]
    assert colour_at(page, 1, 0.9) == COMPUTE

    page.get_by_text("Whole run").click()
    for key, expected in [("+", "10 s to 30 s"), ("ArrowRight", "14 s to 34 s"), ("0", "0 s to 40 s")]:
        page.locator(".lanes").press(key)
        assert shown.text_content() == expected


def test_a_click_or_a_key_zooms_to_a_stage(show):
    page = show(render_html(analyze(Pipeline().even(10, 20).straggling(11, 50).even(12, 30).run())))
    shown = page.locator(".timeline output")
    assert page.locator("h2").all_text_contents()[1] == "Stages"

    page.locator("[data-stage] mark").click()
    assert shown.text_content() == "20 s to 70 s"
    assert [colour_at(page, row, 0.9) == COMPUTE for row in (2, 3)] == [True, False]
    page.get_by_role("button", name="job.py:12").press("Enter")
    assert shown.text_content() == "70 s to 100 s"


def test_a_finding_highlights_its_seconds_on_its_workers(show):
    page = show(two_shifts(made_up.finding(spans=[(10, 30)], workers=[1])))

    def lit():
        return [colour_at(page, row, share) == COMPUTE for row, share in [(2, 0.4), (2, 0.1), (2, 0.9), (1, 0.4)]]

    page.get_by_text("Show on the timeline").press("Enter")
    assert lit() == [True, False, False, False]
    page.locator(".timeline [aria-pressed=true]").click()
    assert lit() == [True] * 4


def test_the_pointer_tells_states_and_tasks(show):
    page = show(render_html(made_up.full_diagnosis()))
    area = page.locator(".lanes .u-over")
    area.hover(position={"x": area.bounding_box()["width"] * 2.25 / 40, "y": 36 * 2 + 18})
    told = page.locator(".tooltip").text_content()
    assert "25% computing" in told
    assert "task score, 0.5 s" in told


def test_the_flame_graph_filters_by_worker_and_state_and_zooms(show):
    frames = [Place("/lib/pool.py", 1, "worker"), made_up.TASK, Place("/job/train.py", 30, "save", user=True)]
    workers = [
        made_up.worker("Worker-1", samples=[Sample(0, "compute", 30), Sample(1, "io", 10)]),
        made_up.worker("Worker-2", samples=[Sample(0, "compute", 20)]),
    ]
    page = show(render_html(made_up.diagnosis(of=made_up.run(workers, frames=frames, stacks=[[0, 1], [0, 2]]))))
    bars = page.locator(".graph button").all_text_contents
    assert bars() == ["all workers: 60 s", "score train.py:12", "save train.py:30"]
    page.locator(".graph").get_by_text("save").click()
    assert bars() == ["all workers: 60 s", "save train.py:30"]
    page.select_option("[name=state]", label="disk, network or sleep")
    assert bars() == ["all workers: 10 s", "save train.py:30"]
    page.select_option("[name=lane]", label="Worker-2")
    assert bars() == []
    page.select_option("[name=state]", "any")
    page.get_by_label("Start at my code").uncheck()
    assert bars() == ["Worker-2: 20 s", "worker", "score train.py:12"]


def test_text_from_the_job_stays_text(show):
    text = made_up.HOSTILE + "\udc80<!--<script>\"'"
    page = show(render_html(made_up.full_diagnosis(text), Gate("failed", [text])))
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    for part in (".verdict", ".ledger", ".groups", ".payloads", ".graph", ".sources", ".limits", ".curves .u-title"):
        assert plain(text) in page.locator(part).text_content()


def test_watched_loops_and_wild_curves_are_plotted(show):
    call = Call(
        0, 4, [1, 2, 3, 4], iterations=[5, 10, 15, 20], residuals=[[1.0, 1e150, 1e308, "inf"]], tolerances=[1e-6]
    )
    loops = LoopFacts([Loop(made_up.TASK, 14, 4, tests=[ExitTest("change", "tol")], calls=[call])])
    curves = [
        Curve("a", [math.nan, 0.0], log_scale=True),
        Curve("b", [-1e308, 1e308]),
        Curve("c", [5e-324] * 3),
        Curve("d", []),
    ]
    page = show(render_html(made_up.diagnosis(made_up.finding(curves=curves), of=made_up.run(loops=loops))))
    assert page.locator(".loops .u-title").all_text_contents() == ["change", "seconds per iteration"]
    assert page.locator(".verdict canvas").count() == 4


def test_a_run_in_which_nothing_was_seen(show):
    nothing = made_up.diagnosis(of=Run(Job([], 0), 0.025), verdict="inconclusive", efficiency=None)
    assert show(render_html(nothing)).locator("h2").all_text_contents() == ["Inconclusive"]


def test_two_runs_side_by_side(show):
    page = show(render_comparison_html(made_up.diagnosis(), made_up.full_diagnosis(), Gate("failed", ["Slower."])))
    assert page.locator("h2").first.text_content() == "Gate failed"
    left, right = (ledger.bounding_box() for ledger in page.locator(".ledger").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]


def test_the_page_works_inside_a_notebook_cell(show):
    page = show(render_notebook_html(made_up.full_diagnosis(made_up.HOSTILE)))
    assert "Communication overhead" in page.locator("pre").text_content()
    assert page.locator("img").count() == 0
    page.get_by_text("Timeline, flame graph and more").first.click()
    frame = page.frame_locator("iframe")
    frame.get_by_text("Zoom in", exact=True).click()
    assert frame.locator(".timeline output").text_content() == "10 s to 30 s"
    assert frame.locator(".lanes canvas").bounding_box()["width"] > 800


def test_500_workers_for_an_hour_fit_in_10_mb_and_can_be_found(show):
    html = render_html(made_up.diagnosis(of=large_run()))
    assert len(html.encode()) < 10_000_000
    page = show(html)
    page.get_by_label("Find a worker").fill("10.0.1.249")
    page.locator(".lanes .u-over").hover(position={"x": 100, "y": 8})
    assert page.locator(".tooltip").text_content().startswith("tcp://10.0.1.249:40001 at")
