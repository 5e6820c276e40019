"""Fills the templates. They escape all text, and the page's policy lets only its own script run."""

import base64
import hashlib
import io
from functools import cache, partial
from importlib.resources import files

import jinja2
from markupsafe import Markup
from rich.console import Console
from rich.terminal_theme import TerminalTheme

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.gate.result import Gate
from diagnose.recording.model import STATES
from diagnose.reports import building_rows, line_rows, rows, text
from diagnose.reports.html import tables
from diagnose.reports.html.plot_data import plot_data
from diagnose.reports.stage_rows import stage_rows
from diagnose.reports.terminal import report as terminal

_PACKAGE = "diagnose.reports.html"
_SCRIPTS = ("format.js", "plots.js", "timeline.js", "flame.js", "main.js")
_MOST_STAGES = 30  # More would push the timeline out of sight.
_NOTEBOOK_COLUMNS = 90  # What a cell's output shows without scrolling.
_ON_ANY_BACKGROUND = TerminalTheme(
    (255, 255, 255),
    (0, 0, 0),
    [
        (0, 0, 0),
        (221, 75, 50),
        (0, 158, 115),
        (190, 130, 0),
        (60, 140, 220),
        (190, 105, 160),
        (20, 140, 160),
        (128, 128, 128),
    ],
)


def render_html(diagnosis: Diagnosis, gate: Gate | None = None) -> str:
    return _render("report.html", diagnosis=diagnosis, gate=gate)


def render_comparison_html(baseline: Diagnosis, candidate: Diagnosis, gate: Gate) -> str:
    return _render("comparison.html", baseline=baseline, candidate=candidate, gate=gate)


def render_notebook_html(diagnosis: Diagnosis) -> str:
    """The terminal's report, which shows also where scripts may not run. The page unfolds below it, in a frame."""
    console = Console(file=io.StringIO(), record=True, width=_NOTEBOOK_COLUMNS, force_jupyter=False)
    console.print(terminal.Report(diagnosis))
    summary = console.export_html(theme=_ON_ANY_BACKGROUND, code_format="{code}", inline_styles=True)
    return _render("notebook.html", summary=Markup(summary), page=Markup(Markup.escape(render_html(diagnosis))))


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _read(folder: str, name: str) -> str:
    return files(_PACKAGE).joinpath(folder).joinpath(name).read_text(encoding="utf-8")


def _harmless(value: object) -> object:
    return text.plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE),
        autoescape=True,
        finalize=_harmless,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    library = f"/* uPlot\n{_read('vendor', 'uPlot.LICENSE')}*/\n{_read('vendor', 'uPlot.iife.min.js')}"
    script = "\n".join([library, *(_read("static", name) for name in _SCRIPTS)])
    environment.globals.update(
        words=words,
        text=text,
        rows=rows,
        line_rows=line_rows,
        building_rows=building_rows,
        stage_rows=partial(stage_rows, most=_MOST_STAGES),
        tables=tables,
        plot_data=plot_data,
        STATES=STATES,
        style=Markup(_read("vendor", "uPlot.min.css") + _read("static", "page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    return environment
