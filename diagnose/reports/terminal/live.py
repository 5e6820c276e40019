"""What `attach` shows while it watches: a table like `top` on a terminal, and plain lines elsewhere."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Protocol, TextIO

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
_STYLES: dict[State | None, str] = {"compute": "green", "queue_wait": "dim", None: "red"}
_MOST_STATES = 4  # What fits one line.
_NAME_WIDTH = 28  # An address with its port.


class Display(Protocol):
    every_s: float
    budget: float
    """The share of a core that showing may take."""

    def show(self, diagnosis: Diagnosis, left_s: float) -> None: ...


def _state_words(state: State | None) -> str:
    return "gone or silent" if state is None else STATE_WORDS[state].removesuffix(" or results")


def _census(rows: list[Status]) -> str:
    counts = Counter(row.state for row in rows).most_common(_MOST_STATES)
    states = ", ".join(f"{count:,} {_state_words(state)}" for state, count in counts)
    return f"{words.counted(len(rows), 'worker')}: {states}" if rows else "no workers"


def _verdict(diagnosis: Diagnosis) -> str:
    found = next((finding for finding in diagnosis.findings if finding.id == diagnosis.verdict), None)
    if found:
        return f"So far: {found.title}"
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


def _heading(label: str, left_s: float) -> str:
    return f"Watching {plain(label)} for {words.seconds(left_s)} more. Ctrl-C reports now."


class _Top:
    every_s, budget = 1.0, 0.1

    def __init__(self, live: Live, label: str) -> None:
        self._live, self._label = live, label

    def show(self, diagnosis: Diagnosis, left_s: float) -> None:
        with contextlib.suppress(OSError):
            self._live.update(render(diagnosis, _heading(self._label, left_s), self._live.console.height), refresh=True)


class _Lines:
    budget = 0.02

    def __init__(self, stream: TextIO | None, duration_s: float) -> None:
        self._stream = stream
        self.every_s = min(max(duration_s / _LINES_PER_WATCH, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)

    def show(self, diagnosis: Diagnosis, left_s: float) -> None:
        if left_s > 1:
            self.say(f"{words.seconds(left_s)} left. {_census(statuses(diagnosis.run))}. {_verdict(diagnosis)}.")

    def say(self, text: str) -> None:
        if self._stream is not None:
            with contextlib.suppress(OSError):
                print(plain(text), file=self._stream, flush=True)


@contextlib.contextmanager
def live_display(stream: TextIO | None, label: str, duration_s: float) -> Iterator[Display]:
    opening = f"Watching {plain(label)} for {words.seconds(duration_s)}. Ctrl-C reports sooner."
    if stream is None or not stream.isatty() or (console := console_for(stream)).is_dumb_terminal:
        lines = _Lines(stream, duration_s)
        lines.say(opening)
        yield lines
        return
    live = Live(Text(opening, "dim"), console=console, auto_refresh=False, transient=True, vertical_overflow="crop")
    live.start(refresh=True)
    try:
        yield _Top(live, label)
    finally:
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            live.stop()
