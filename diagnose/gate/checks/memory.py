"""Peak memory beside the baseline's: of the whole job, of each stage and of each kind of task."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from diagnose.analyzers.diagnosis import Stage
from diagnose.analyzers.memory.footprint import counts_pages_once, task_peaks
from diagnose.analyzers.words import size
from diagnose.gate.pair import Pair
from diagnose.gate.places import accepted, at, is_same_place
from diagnose.gate.result import Change, Check
from diagnose.gate.runs import MaybeFigure, Measured
from diagnose.recording.place import Place

GROWTH = 1.5  # How tasks happen to overlap moves a peak by less.
LEAST_GROWTH_BYTES = 100e6  # One more imported library takes less.
_SHOWN_GROWTH, _SHOWN_BYTES = 1.2, 20e6  # A smaller change of a part is not worth a row.
_MOST_ROWS = 4
_NAME = "peak memory"


class _Peak(Struct, frozen=True):
    change: Change
    highest_before: float
    place: Place | None

    def has_grown(self) -> bool:
        after = self.change.after
        return after >= GROWTH * self.highest_before and after - self.highest_before >= LEAST_GROWTH_BYTES


def memory_changes(pair: Pair) -> list[Change]:
    if not _is_comparable(pair):
        # A sum that counts shared pages several times cannot stand beside one that does not.
        largest = _peak(pair, f"{_NAME} of one process", _of_largest_process)
        return [largest.change] if largest else []
    whole = _peak(pair, _NAME, lambda run: run.peak_memory)
    parts = [part.change for part in _parts(pair) if _is_worth_a_row(part.change)]
    rows = [Change(f"· {part.name}", "bytes", part.before, part.after) for part in parts[:_MOST_ROWS]]
    return [whole.change, *rows] if whole else []


def memory_checks(pair: Pair) -> Iterator[Check]:
    whole = _peak(pair, _NAME, lambda run: run.peak_memory)
    is_measured = all(counts_pages_once(side.last.run) for side in pair.sides)
    if whole is None or not is_measured or not pair.has_same_layout:
        return
    grown = [part for part in _parts(pair) if part.has_grown()]
    text = f"Peak memory: {_spelled(whole.change)}"
    if not grown and not whole.has_grown():
        yield Check(_NAME, "passed", f"{text}.")
        return
    text += "".join(f"; {part.change.name}: {_spelled(part.change)}" for part in grown[:2])
    known = (accepted(f, pair.rules) for _, f in pair.after.alarms if f.saving_bytes)
    if pair.is_faster:
        yield Check(_NAME, "passed", f"{text}, but the job is clearly faster.", notable=True)
    elif any(known):
        yield Check(_NAME, "passed", f"{text}, as part of an accepted finding.", notable=True)
    else:
        yield Check(_NAME, "failed", f"{text}.", grown[0].place if grown else None)


def _is_comparable(pair: Pair) -> bool:
    return counts_pages_once(pair.before.last.run) == counts_pages_once(pair.after.last.run)


def _peak(pair: Pair, name: str, figure: MaybeFigure, place: Place | None = None) -> _Peak | None:
    before, after = (side.if_measured(figure) for side in pair.sides)
    if not before or not after:
        return None
    highest = max(figure(run) or 0.0 for run in pair.before.runs)
    return _Peak(Change(name, "bytes", before, after), highest, place)


def _parts(pair: Pair) -> list[_Peak]:
    """Those that changed most come first."""
    last = pair.after.last
    stages = [stage for stage in last.diagnosis.stages if stage.place]
    peaks = [
        _peak(pair, f"the stage{at(stage.place)}", partial(_of_stage, stage, last), stage.place)
        for stage in (stages if len(stages) > 1 else [])
    ]
    peaks += [
        _peak(pair, f"a worker that runs `{name}`", partial(_of_tasks, name), last.view.submit_place(name))
        for name in task_peaks(last.run)
    ]
    return sorted(filter(None, peaks), key=lambda peak: -abs(peak.change.after - peak.change.before))


def _of_stage(stage: Stage, known_from: Measured, run: Measured) -> float | None:
    """Several stages are often in one function, so the same text is the better match."""
    alike = [
        each
        for each in run.diagnosis.stages
        if each.place and each.kind == stage.kind and is_same_place(each.place, run, stage.place, known_from)
    ]
    same = [each for each in alike if run.view.source(each.place) == known_from.view.source(stage.place)]
    return max((each.peak_memory_bytes or 0 for each in same or alike), default=None)


def _of_tasks(name: str, run: Measured) -> float | None:
    return task_peaks(run.run).get(name)


def _of_largest_process(run: Measured) -> float | None:
    return max((process.peak_rss_bytes or 0 for process in run.run.processes), default=None)


def _is_worth_a_row(change: Change) -> bool:
    low, high = sorted((change.before, change.after))
    return high >= _SHOWN_GROWTH * low and high - low >= _SHOWN_BYTES


def _spelled(change: Change) -> str:
    return f"{size(change.before)} → {size(change.after)}"
