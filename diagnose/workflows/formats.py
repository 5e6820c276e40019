"""The renderer of each file format. A new format is an entry here, one in `outputs.FORMATS`, and an option."""

from collections.abc import Callable

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.gate.result import Gate
from diagnose.reports.ci.junit import render_junit
from diagnose.reports.ci.markdown import render_markdown
from diagnose.reports.exports.json_report import render_json
from diagnose.reports.exports.speedscope import render_speedscope
from diagnose.reports.exports.trace import render_trace


def _render_html(diagnosis: Diagnosis, gate: Gate | None) -> str:
    from diagnose.reports.html.page import render_html  # jinja2 is slow to import.

    return render_html(diagnosis, gate)


RENDERERS: dict[str, Callable[[Diagnosis, Gate | None], str]] = {
    "json": render_json,
    "html": _render_html,
    "markdown": render_markdown,
    "junit": render_junit,
    "trace": lambda diagnosis, _gate: render_trace(diagnosis),
    "speedscope": lambda diagnosis, _gate: render_speedscope(diagnosis),
}
