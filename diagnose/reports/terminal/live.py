"""What `attach` shows while it watches: a table like `top` on a terminal, and plain lines elsewhere."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple, TextIO

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.analyzers.timeline.recent import Status, statuses
from diagnose.recording.model import State
from diagnose.reports.terminal.lines import console_for
from diagnose.reports.text import STATE_WORDS, plain

_MOST_ROWS = 20  # More cannot be read while they change.
_OTHER_LINES = 9  # The headings, the last line and room for the prompt.
_NARROWEST_STATE, _WIDEST_STATE = 16, 26  # Keeps the columns from jumping as states change.
_LINES_PER_WATCH, _SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 4, 5.0, 60.0  # Signs of life that do not flood a log.
_TABLE_BUDGET, _LINES_BUDGET = 0.1, 0.02  # Someone watches the table, so it may take more from the job.
_STYLES: dict[State | None, str] = {"compute": "green", "queue_wait": "dim", None: "red"}
_MOST_STATES = 4  # What fits one line.
_NAME_WIDTH = 28  # An address with its port.


class Display(NamedTuple):
    every_s: float
    budget: float
    """The share of a core that showing may take."""
    show: Callable[[Diagnosis, float], None]
    """Its second argument is the seconds left."""


def _state_words(state: State | None) -> str:
    return "gone or silent" if state is None else STATE_WORDS[state].removesuffix(" or results")


def _census(rows: list[Status]) -> str:
    counts = Counter(row.state for row in rows).most_common(_MOST_STATES)
    states = ", ".join(f"{count:,} {_state_words(state)}" for state, count in counts)
    return f"{words.counted(len(rows), 'worker')}: {states}" if rows else "no workers"


def _verdict(diagnosis: Diagnosis) -> str:
    if diagnosis.alarms:
        return f"So far: {diagnosis.alarms[0].title}"
    return "So far: healthy" if diagnosis.verdict == "healthy" else "So far: no verdict yet"


def _most_telling(rows: list[Status], count: int) -> list[Status]:
    """Where not all fit: those in a rare state first, and the busiest among their like."""
    if len(rows) <= count:
        return rows
    peers = Counter(row.state for row in rows)
    return sorted(rows, key=lambda row: (row.state is None, peers[row.state], -(row.cores or 0)))[:count]


def render(diagnosis: Diagnosis, heading: str, height: int) -> Group:
    rows = statuses(diagnosis.run)
    shown = _most_telling(rows, max(min(height - _OTHER_LINES, _MOST_ROWS), 1))
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("worker", no_wrap=True, max_width=_NAME_WIDTH)
    table.add_column("state", no_wrap=True, max_width=_WIDEST_STATE, min_width=_NARROWEST_STATE)
    for name in ("CPU", "memory", "tasks"):
        table.add_column(name, justify="right", no_wrap=True)
    for row in shown:
        table.add_row(
            Text(plain(row.name.rpartition("://")[2])),
            Text(_state_words(row.state), _STYLES.get(row.state, "yellow")),
            "-" if row.cores is None else words.percent(row.cores),
            words.size(row.rss_bytes) if row.rss_bytes else "-",
            "-" if row.tasks is None else f"{row.tasks:,}",
        )
    more = [Text(f"and {len(rows) - len(shown):,} more", "dim")] if len(shown) < len(rows) else []
    return Group(Text(heading, "dim"), Text(plain(_verdict(diagnosis)), "bold"), Text(_census(rows)), "", table, *more)


def _top(live: Live, label: str) -> Display:
    def show(diagnosis: Diagnosis, left_s: float) -> None:
        heading = f"Watching {plain(label)} for {words.seconds(left_s)} more. Ctrl-C reports now."
        with contextlib.suppress(OSError):
            live.update(render(diagnosis, heading, live.console.height), refresh=True)

    return Display(every_s=1.0, budget=_TABLE_BUDGET, show=show)


def _lines(stream: TextIO | None, duration_s: float) -> Display:
    def show(diagnosis: Diagnosis, left_s: float) -> None:
        if left_s > 1:
            _say(stream, f"{words.seconds(left_s)} left. {_census(statuses(diagnosis.run))}. {_verdict(diagnosis)}.")

    return Display(min(max(duration_s / _LINES_PER_WATCH, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S), _LINES_BUDGET, show)


def _say(stream: TextIO | None, text: str) -> None:
    if stream is not None:
        with contextlib.suppress(OSError):
            print(plain(text), file=stream, flush=True)


@contextlib.contextmanager
def live_display(stream: TextIO | None, label: str, duration_s: float) -> Iterator[Display]:
    opening = f"Watching {plain(label)} for {words.seconds(duration_s)}. Ctrl-C reports sooner."
    if stream is None or not stream.isatty() or (console := console_for(stream)).is_dumb_terminal:
        _say(stream, opening)
        yield _lines(stream, duration_s)
        return
    live = Live(Text(opening, "dim"), console=console, auto_refresh=False, transient=True, vertical_overflow="crop")
    live.start(refresh=True)
    try:
        yield _top(live, label)
    finally:
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            live.stop()
