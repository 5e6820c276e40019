"""The ledger on a terminal: one bar per row, with a character and a colour per state."""

from rich.cells import cell_len
from rich.text import Text

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.recording.model import STATES, State
from diagnose.reports.rows import Row, other_rows, worker_rows
from diagnose.reports.terminal.lines import MARGIN_PARTS, Lines
from diagnose.reports.text import STATE_WORDS

_LOOKS: dict[State, tuple[str, str]] = {
    "compute": ("█", "green"),
    "serialize": ("▓", "yellow"),
    "transfer": ("▒", "blue"),
    "queue_wait": ("·", "dim"),
    "lock_wait": ("L", "red"),
    "gil_wait": ("G", "magenta"),
    "cpu_wait": ("C", "red"),
    "io": ("~", "cyan"),
    "startup": ("s", "dim"),
    "other": ("░", "dim"),
}
_FIGURES_FROM_WIDTH = 60  # On a narrower screen they would leave no room for the bars.
_BUSY_WIDTH = 6  # "100%" and a gap.


def add_ledger(out: Lines, diagnosis: Diagnosis) -> None:
    workers, others = worker_rows(diagnosis), other_rows(diagnosis)
    rows = [row for row in workers + others if row.shares]
    if not rows:
        return
    figures = _figure_columns(workers, others) if out.width >= _FIGURES_FROM_WIDTH else {}
    name_width = min(
        max(cell_len(row.name) for row in [*workers, *others, Row("worker", [])]), out.width // MARGIN_PARTS
    )
    widths = {title: max(map(len, [title, *cells])) + 2 for title, cells in figures.items()}
    bar_width = out.width - name_width - sum(widths.values()) - _BUSY_WIDTH - len("  ")

    titles = "".join(title.rjust(width) for title, width in widths.items())
    heading = f"{'worker' if workers else '':{name_width}}{titles}  {'where the time went'[:bar_width]:{bar_width}}"
    out.gap()
    out.add(out.text(f"{heading}  busy", "bold"))
    used: set[State] = set()
    for index, row in enumerate(workers + others):
        cells = _bar_cells(row.shares, bar_width)
        used.update(cells)
        numbers = "".join(figures[title][index].rjust(width) for title, width in widths.items())
        name = out.cell(row.name, name_width, "dim" if workers and index >= len(workers) else "")
        out.add(name, out.text(f"{numbers}  "), *_bar(out, cells), out.text(_busy(row)))
    legend = [out.text(*_LOOKS[s]) + out.text(f" {STATE_WORDS[s]}") for s in STATES if s in used]
    out.flow(legend, "   ", indent=2)


def _figure_columns(workers: list[Row], others: list[Row]) -> dict[str, list[str]]:
    rows = workers + others
    columns = {
        "tasks": ["" if row.tasks is None else f"{row.tasks:,}" for row in workers] + [""] * len(others),
        "memory": [words.size(row.peak_rss_bytes) if row.peak_rss_bytes else "" for row in rows],
    }
    return {title: cells for title, cells in columns.items() if any(cells)}


def _bar_cells(shares: dict[State, float], width: int) -> dict[State, int]:
    """Whole cells that sum to the width, by largest remainder."""
    cells = {state: int(share * width) for state, share in shares.items()}
    by_remainder = sorted(shares, key=lambda state: cells[state] - shares[state] * width)
    for state in by_remainder[: width - sum(cells.values())]:
        cells[state] += 1
    return {state: count for state, count in cells.items() if count}


def _bar(out: Lines, cells: dict[State, int]) -> list[Text]:
    if not cells:
        return [out.text("not seen", "dim")]
    return [out.text(_LOOKS[state][0] * count, _LOOKS[state][1]) for state, count in cells.items()]


def _busy(row: Row) -> str:
    return "" if row.busy is None else words.percent(row.busy).rjust(_BUSY_WIDTH)
