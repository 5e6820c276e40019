from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from diagnose.gate.result import Change, Check, Gate
from diagnose.recording.place import Place
from diagnose.reports.ci.github import annotations
from diagnose.reports.ci.junit import render_junit
from diagnose.reports.ci.markdown import render_markdown
from tests.support import made_up

NASTY = made_up.HOSTILE + " ``` ` @someone #12 ![a](//b) http://c **d** <!--"


def gate_with(text, place=made_up.SUBMIT):
    checks = [
        Check("finding straggler", "failed", text, place, f"Split it.\n{text}"),
        Check("baseline", "undecided", "Not seen."),
        Check("tasks", "passed", "Tasks: 3 → 3."),
    ]
    return Gate("failed", [text], checks, [Change(text, "count", 3, 6)])


def tokens_of(markdown):
    blocks = MarkdownIt().enable("table").parse(markdown)
    return [token for block in blocks for token in (block, *(block.children or ()))]


def test_markdown_opens_with_the_answer():
    markdown = render_markdown(made_up.full_diagnosis(), gate_with("tasks"))
    assert markdown.startswith("### ❌ Gate failed: `train.py score`")
    assert "| tasks | 3 | 6 | +100% |" in markdown
    assert "```python\nPool(initializer=keep, initargs=(score,))\n```" in markdown
    assert render_markdown(made_up.diagnosis()).startswith("### ✅ Healthy")


def test_text_from_the_job_stays_text_in_markdown():
    def structure(tokens):
        return [
            (t.type, t.content if "html" in t.type else "") for t in tokens if t.type not in ("text", "code_inline")
        ]

    tame = tokens_of(render_markdown(made_up.full_diagnosis("a"), gate_with("a")))
    nasty = tokens_of(render_markdown(made_up.full_diagnosis(NASTY.replace("\r\n", "")), gate_with(NASTY)))
    assert structure(nasty) == structure(tame)
    prose = "".join(token.content for token in nasty if token.type == "text")
    assert not any(live in prose for live in ("@someone", "#12", "http://c", "\x1b"))


def test_markdown_fits_a_comment():
    many = made_up.diagnosis(*(made_up.finding(evidence=["x" * 5000]) for _ in range(30)))
    assert 40_000 < len(render_markdown(many)) < 65_536


def test_junit_has_a_case_for_each_check():
    root = ElementTree.fromstring(render_junit(made_up.full_diagnosis(NASTY), gate_with(NASTY)))
    assert [root[0].get(name) for name in ("tests", "failures", "errors", "skipped")] == ["3", "1", "1", "0"]
    assert [case[0].tag for case in root[0]] == ["failure", "error", "system-out"]
    assert (root[0][0].get("file"), root[0][0].get("line")) == ("train.py", "58")
    assert "<img src=x" in root[0][0][0].get("message")


def test_junit_with_no_gate_is_skipped_and_not_passed():
    assert ElementTree.fromstring(render_junit(made_up.diagnosis())).find(".//skipped") is not None


@pytest.mark.parametrize(("workspace", "file"), [("/", "job/a%2Cb.py"), ("/elsewhere", "a%2Cb.py")])
def test_annotations_point_into_the_checkout(workspace, file):
    lines = annotations(made_up.diagnosis(), gate_with("+5%", Place("/job/a,b.py", 7, "f", True)), workspace)
    assert lines.splitlines() == [
        f"::error file={file},line=7,title=diagnose finding straggler::+5%25%0AFix: Split it.%0A+5%25",
        "::warning title=diagnose baseline::Not seen.",
    ]


def test_text_from_the_job_makes_no_workflow_command():
    lines = annotations(made_up.diagnosis(), gate_with(NASTY, Place(f"/job/{NASTY}", 7, "f", True)), "/job")
    assert len(lines.splitlines()) == 2
    assert lines.split("::")[1].endswith("title=diagnose finding straggler")
