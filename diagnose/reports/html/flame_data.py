"""Sampled stacks as one tree that all tracks share."""

import heapq
from collections import Counter
from typing import Any

from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import STATES, Run
from diagnose.recording.place import Place
from diagnose.reports.text import cited_line, plain, short_file_name
from diagnose.reports.tracks import Track

# These keep the page to a few megabytes.
_MOST_SAMPLES = 100_000
_MOST_NODES = 60_000
_MOST_FRAMES = 8_000
_ROOT = -1
_RARE = Place("", 0, "(rare stacks)")


def flame_data(run: Run, rows: list[Track]) -> dict[str, Any]:
    """Time in stacks beyond the bounds is kept under one name, so that the widths stay true."""
    seconds = [sample.seconds for row in rows for sample in row.samples]
    smallest = heapq.nlargest(_MOST_SAMPLES, seconds)[-1] if len(seconds) > _MOST_SAMPLES else -1.0
    weights = Totals.of((sample.stack, round(sample.seconds * 1000)) for row in rows for sample in row.samples)
    tree = _Tree()
    rare = tree.add([_RARE])
    leaves = {
        stack: tree.add([run.frames[f] for f in run.stacks[stack]])
        for stack, _ in weights.most_common(len(weights))
        if tree.has_room
    }

    samples = []
    for row in rows:
        millis: Counter[tuple[int, int]] = Counter()
        for sample in row.samples:
            leaf = leaves.get(sample.stack, rare) if sample.seconds > smallest else rare
            millis[leaf, STATES.index(sample.state)] += round(sample.seconds * 1000)
        samples.append([number for key, total in millis.items() if total for number in (*key, total)])
    return {
        "frames": [_frame(run, place) for place in tree.frames],
        "nodes": [number for node in tree.nodes for number in node],
        "samples": samples,
    }


class _Tree:
    def __init__(self) -> None:
        self.frames: dict[Place, int] = {}
        self.nodes: dict[tuple[int, int], int] = {}
        """From a parent node and a frame to their node."""

    @property
    def has_room(self) -> bool:
        return len(self.nodes) < _MOST_NODES and len(self.frames) < _MOST_FRAMES

    def add(self, stack: list[Place]) -> int:
        node = _ROOT
        for place in stack:
            # Lines matter in the user's code; in a library they would only split its functions up.
            key = place if place.user else Place(place.file, 0, place.function)
            frame = self.frames.setdefault(key, len(self.frames))
            node = self.nodes.setdefault((node, frame), len(self.nodes))
        return node


def _frame(run: Run, place: Place) -> list[str | bool]:
    where = short_file_name(run, place.file) + (f":{place.line}" if place.line else "")
    return [plain(place.function), plain(where), place.user, plain(cited_line(run, place) or "")]
