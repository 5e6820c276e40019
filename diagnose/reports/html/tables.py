"""The rows of the page's tables."""

from collections import defaultdict

from msgspec import Struct

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.recording.model import Payload, Run, TaskGroup
from diagnose.recording.place import Place
from diagnose.reports.text import cited_line

MOST_ROWS = 20  # The JSON has them all.
_MOST_BINS = 24  # What fits a table's cell.
_PAYLOAD_WORDS = {
    "task": "tasks",
    "result": "results",
    "message": "messages",
    "proxy": "calls to a Manager",
    "scatter": "scattered data",
    "startup": "sent to new workers",
    "peer": "between workers",
}
_LARGEST_EXPONENT = 64  # Beyond this it is no duration, and its power of two may overflow.


class CitedLine(Struct):
    place: Place
    text: str
    seconds: float = 0.0
    findings: list[str] = []


def cited_lines(diagnosis: Diagnosis) -> list[CitedLine]:
    """The lines that findings point at and those that hold the most time, in the order of their files."""
    lines: dict[tuple[str, int], CitedLine] = {}

    def line_at(place: Place) -> CitedLine:
        return lines.setdefault((place.file, place.line), CitedLine(place, cited_line(diagnosis.run, place) or ""))

    for finding in diagnosis.findings:
        if finding.place:
            line_at(finding.place).findings.append(finding.title)
    for hot in diagnosis.hot_lines[:MOST_ROWS]:
        line_at(hot.place).seconds += hot.seconds
    return [lines[key] for key in sorted(lines)]


def longest_groups(run: Run) -> list[TaskGroup]:
    return sorted(run.groups, key=lambda group: -group.total_s)[:MOST_ROWS]


def largest_payloads(run: Run) -> list[Payload]:
    return sorted(run.payloads, key=lambda payload: -payload.total_bytes)[:MOST_ROWS]


def payload_route(payload: Payload) -> str:
    if payload.kind == "peer":
        return _PAYLOAD_WORDS["peer"]
    sender = "workers" if payload.from_worker else "the driver"
    return f"{_PAYLOAD_WORDS[payload.kind]}, from {sender}"


def duration_bins(groups: list[TaskGroup]) -> range:
    """One scale for all groups, so that their histograms can be compared."""
    keys = [key for group in groups for key in group.durations if abs(key) < _LARGEST_EXPONENT]
    return range(max(min(keys) - 1, max(keys) + 2 - _MOST_BINS), max(keys) + 2) if keys else range(0)


def histogram(group: TaskGroup, bins: range) -> list[tuple[float, str]]:
    """For each bin, its height as a share of the tallest, and what it counts."""
    counts: dict[int, int] = defaultdict(int)
    for key, count in group.durations.items():
        counts[max(key, bins.start)] += count
    tallest = max(counts.values(), default=0) or 1
    return [(counts[k] / tallest, f"{words.counted(counts[k], 'task')} of up to {words.seconds(2.0**k)}") for k in bins]
