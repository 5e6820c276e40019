"""The renderer of each file format. A new format is an entry here, one in `outputs.FORMATS`, and an option."""

from collections.abc import Callable

from diagnose.analyzers.diagnosis import Diagnosis, Gate
from diagnose.reports.json_report import render_json
from diagnose.reports.junit import render_junit
from diagnose.reports.markdown import render_markdown
from diagnose.reports.speedscope import render_speedscope
from diagnose.reports.trace import render_trace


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
