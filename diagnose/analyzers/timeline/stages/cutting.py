"""Gives each moment of a run to one stage."""

from collections import Counter

from msgspec import Struct

from diagnose.analyzers.diagnosis import Stage, StageKind
from diagnose.analyzers.timeline.series import Span, merged
from diagnose.analyzers.timeline.stages.calls import Source, Turn, driver_calls, turns
from diagnose.analyzers.timeline.stages.driver_lines import DriverLines, Step, line_of
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.place import Place

# A shorter pause is part of the next call: the probe's windows cannot show what it went to.
_SHORTEST_SHARE, _SHORTEST_S = 0.02, 0.1
_OWN_STEP_SHARE = 0.05  # Serial lines that take less are one stage with their neighbours.
_LOOP_PAUSE_SHARE = 0.15  # A longer pause between two calls of one line is a step of its own.
_TOUCHING_S = 1e-6


class _Piece(Struct):
    kind: StageKind
    source: Source | None
    start: float
    end: float
    line: Place | None = None
    """Of the call, in a parallel piece."""


def cut(view: Timeline) -> list[Stage]:
    """In order of their first start. The calls of one line are one stage, whatever ran between them."""
    spans: dict[tuple[StageKind, Source | None, float], list[Span]] = {}
    all_turns = turns(view)
    for piece in _pieces(view, all_turns):
        if piece.end > piece.start:
            # Only a line ties pieces together.
            key = piece.kind, piece.source, 0.0 if piece.source else piece.start
            spans.setdefault(key, []).append((piece.start, piece.end))
    calls = Counter[tuple[str, int]]()
    for entry in driver_calls(view):
        if entry.place and not entry.starts_workers:
            calls[line_of(entry.place)] += entry.calls
    for call in {call for turn in all_turns for call in turn.calls}:
        if isinstance(call.source, Place) and call.source != call.line and not call.starts_workers:
            calls[line_of(call.source)] += 1
    stages = []
    for (kind, source, _), each in spans.items():
        stage = Stage(kind, merged(each, _TOUCHING_S))
        if isinstance(source, Place):
            stage.place, stage.calls = source, calls[line_of(source)] * (kind == "parallel")
        else:
            stage.name = source or ""
        stages.append(stage)
    return stages


def _pieces(view: Timeline, all_turns: list[Turn]) -> list[_Piece]:
    lines = DriverLines(view, {line_of(turn.line) for turn in all_turns if turn.line})
    last_turn = {turn.source: index for index, turn in enumerate(all_turns)}
    pieces: list[_Piece] = []
    loop_end = -1
    for index, turn in enumerate([*all_turns, None]):
        gap = (pieces[-1].end if pieces else 0.0, turn.start if turn else view.wall_s)
        is_in_loop = index <= loop_end and gap[1] - gap[0] < _LOOP_PAUSE_SHARE * view.wall_s
        if not is_in_loop:
            pieces += _between_calls(view, lines, gap, pieces[-1] if pieces else None, turn)
        if turn:
            pieces.append(_Piece("parallel", turn.source, pieces[-1].end if pieces else 0.0, turn.end, turn.line))
            loop_end = max(loop_end, last_turn[turn.source])
    if not pieces:
        return [_Piece("serial", None, 0.0, view.wall_s)]
    pieces[-1].end = view.wall_s
    return pieces


def _between_calls(
    view: Timeline, lines: DriverLines, gap: Span, before: _Piece | None, after: Turn | None
) -> list[_Piece]:
    """What is left of a gap once the calls on either side have their own time. That moves the end of `before`."""
    start, end = gap
    shortest_s = max(_SHORTEST_SHARE * view.wall_s, _SHORTEST_S)
    if before and before.line:
        before.end = start = min(start + lines.in_call(before.line, gap), end)
    if after and after.line:
        end -= lines.in_call(after.line, gap)
    if end - start < shortest_s:
        return []
    pieces = _without_short(_serial_pieces(lines.steps((start, end))), shortest_s, _OWN_STEP_SHARE * view.wall_s)
    if before and (_is_at_call(pieces[0], before.line) or lines.is_waiting((start, pieces[0].end))):
        before.end = pieces.pop(0).end
    if after and pieces and _is_at_call(pieces[-1], after.line):
        pieces.pop()
    return pieces


def _is_at_call(piece: _Piece, call: Place | None) -> bool:
    return isinstance(piece.source, Place) and call is not None and line_of(piece.source) == line_of(call)


def _serial_pieces(steps: list[tuple[Step, Span]]) -> list[_Piece]:
    """Lines that take turns are a loop, and one piece, named after the line that holds the most of it."""
    last_seen = {step: index for index, (step, _) in enumerate(steps) if isinstance(step, Place)}
    pieces: list[_Piece] = []
    first = last = 0
    for index, (step, (_, end)) in enumerate(steps):
        last = max(last, last_seen.get(step, index) if isinstance(step, Place) else index)
        if index == last:
            held = Totals.of((step, span[1] - span[0]) for step, span in steps[first : last + 1])
            main, start = held.most_common(1)[0][0], steps[first][1][0]
            if isinstance(main, str):
                pieces.append(_Piece("startup", None, start, end))
            else:
                pieces.append(_Piece("serial", main, start, end))
            first = index + 1
    return pieces


def _without_short(pieces: list[_Piece], shortest_s: float, own_step_s: float) -> list[_Piece]:
    """Joins neighbours, of which the longer gives its name."""
    kept = pieces[:1]
    for piece in pieces[1:]:
        shorter, longer = sorted((kept[-1], piece), key=lambda each: each.end - each.start)
        least_s = own_step_s if shorter.kind == longer.kind else shortest_s
        is_same = (shorter.kind, shorter.source) == (longer.kind, longer.source)
        if is_same or shorter.end - shorter.start < max(least_s, shortest_s):
            kept[-1] = _Piece(longer.kind, longer.source, kept[-1].start, piece.end)
        else:
            kept.append(piece)
    return kept
