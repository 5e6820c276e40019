"""The user's lines that hold the most time, in the whole run or in one stage."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from msgspec.structs import replace

from diagnose.analyzers.diagnosis import HotLine
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.profile import Profile, Seen, in_library, seconds_of
from diagnose.analyzers.lines.spans import suspects
from diagnose.analyzers.source import Statement
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Span
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import READY_STATES, State, Worker
from diagnose.recording.place import Place

MOST_LINES = 5  # What fits the first screen.
_HOT_SHARE = 0.02  # Speeding up a cooler line gains nothing that could be measured.
_ONE_SAMPLE_S = 0.05  # A line that was seen only once may be chance.
_SPILL = 0.1  # A line with less, of both the stage's time and its own, has spilled over from the next stage.
_FROZEN = re.compile(r"^<frozen (\w+).*")  # A module that is built into Python, such as importlib._bootstrap.
_TELLING_SHARE = 0.4  # A call that holds less of a line's time does not explain it.
_MOST_SHOWN = 8  # Statements of a span.
_OF_LANES: tuple[State, ...] = ("compute", "io", "lock_wait", "serialize", "startup")
_OF_DRIVER: tuple[State, ...] = ("compute", "io")
_ARRAY_LIBRARIES = ("numpy/", "pandas/", "scipy/", "sklearn/", "xarray/")


class HotLines:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._view = profile, profile.view
        self._counted = [each for each in profile.seen if each.sample.state in self._states_of(each)]
        self._lines = {each: line for each in self._counted if (line := self._line_of(each))}

    def during(self, spans: Iterable[Span]) -> list[HotLine]:
        inside = self._view.within(spans)
        held = {each: float(over_time(self._view, each.sample) @ inside) for each in self._counted}
        by_line: defaultdict[tuple[Place, State], dict[Seen, float]] = defaultdict(dict)
        for each, line in self._lines.items():
            by_line[line, each.sample.state][each] = held[each]
        totals = Totals.of((key, sum(seconds.values())) for key, seconds in by_line.items())
        least_s = max(_HOT_SHARE * float(inside @ self._view.widths), _ONE_SAMPLE_S)
        all_s = sum(held.values())
        hottest = [
            key
            for key, seconds in totals.most_common(MOST_LINES)
            if seconds >= max(least_s, _SPILL * min(all_s, seconds_of(by_line[key])))
        ]
        by_function = Totals.of(((line.file, line.function), seconds) for (line, _), seconds in totals.items())
        return [
            replace(
                self._describe(line, state, by_line[line, state], all_s),
                function_share=by_function[line.file, line.function] / all_s,
                elsewhere_s=max(seconds_of(by_line[line, state]) - totals[line, state], 0.0),
            )
            for line, state in hottest
        ]

    def stacks_at(self, place: Place) -> set[int]:
        return {each.sample.stack for each, line in self._lines.items() if line == place}

    def _states_of(self, seen: Seen) -> tuple[State, ...]:
        return _OF_LANES if isinstance(seen.owner, Worker) or not self._view.run.workers else _OF_DRIVER

    def _line_of(self, seen: Seen) -> Place | None:
        """The probe often gets its turn at a function's start. That time is the caller's."""
        line = _named_line(seen.stack)
        statement = self._profile.statement(line) if line and not seen.is_exact else None
        if statement and isinstance(statement.node, ast.FunctionDef) and len(seen.user_depths) > 1:
            return _named_line(seen.stack[: seen.user_depths[-1]])
        return line

    def _describe(self, place: Place, state: State, held: dict[Seen, float], all_s: float) -> HotLine:
        seconds = sum(held.values())
        statement = self._profile.statement(place)
        is_exact = 2 * sum(each_s for each, each_s in held.items() if each.is_exact) >= seconds
        blamed = [] if is_exact else suspects(self._profile, max(held, key=held.__getitem__))
        numbers = [place.line, *(each.node.lineno for each in blamed)]
        native_share = None
        # The probe gets its turn after calls, however brief they were.
        exact = {each: each_s for each, each_s in held.items() if each.is_from_outside}
        if state in READY_STATES and 2 * sum(exact.values()) >= seconds:
            native_s = sum(each_s * self._native_share(each, statement) for each, each_s in exact.items())
            native_share = native_s / sum(exact.values())
        return HotLine(
            place,
            seconds,
            state,
            share=seconds / all_s,
            is_exact=is_exact,
            span=(min(numbers), max(numbers)) if len(set(numbers)) > 1 else None,
            span_code=[each.text for each in blamed[-_MOST_SHOWN:]],
            call=_call_beneath(statement, held),
            native_share=native_share,
        )

    def _native_share(self, seen: Seen, statement: Statement | None) -> float:
        """An operator is compiled code's work if it is given arrays, and else the interpreter's own."""
        if seen.beneath:
            has_arrays = in_library(seen.beneath[-1], *_ARRAY_LIBRARIES)
        else:
            names = [node.id for node in statement.expressions if isinstance(node, ast.Name)] if statement else []
            is_whole = statement and not any(isinstance(node, ast.Subscript) for node in statement.expressions)
            has_arrays = any(self._profile.dimensions(statement, name) for name in names if statement and is_whole)
        return min((seen.sample.call_share or 0.0) + seen.sample.operator_share * has_arrays, 1.0)


def _named_line(stack: list[Place]) -> Place | None:
    """A lambda and the call that it is given to share a line, and count as one."""
    line = own_line(stack)
    same = (place for place in stack if line and place.user and (place.file, place.line) == (line.file, line.line))
    return next((place for place in same if not place.function.startswith("<")), line)


def _call_beneath(statement: Statement | None, held: dict[Seen, float]) -> str:
    """The library function that holds most of a line's time, as the user's code spells it if it does."""
    calls = [call for call in statement.calls if not function_named(statement, call.name)] if statement else []
    spelled = {call.name: call.callee if len(call.callee) < 40 else call.name for call in calls}
    # A class's `__init__` and a decorator's wrapper do not carry the name that the user wrote.
    of_libraries = [callee for name, callee in spelled.items() if not hasattr(builtins, name)]
    only = of_libraries[0] if len(of_libraries) == 1 else ""
    by_call: Totals[str] = Totals()
    for each, seconds in held.items():
        if each.beneath:
            entered = each.beneath[0]
            is_unnamed = entered.function == "__init__" or "wrap" in entered.function
            by_call[spelled.get(entered.function) or (is_unnamed and only) or _qualified(entered)] += seconds
        elif len(spelled) == 1 and not _has_body_on_its_line(statement):
            # Compiled code has no frame, so only a line's one call can be named.
            by_call[next(iter(spelled.values()))] += seconds * (each.sample.call_share or 0.0)
    least_s = _TELLING_SHARE * sum(held.values())
    return next((name for name, seconds in by_call.most_common(1) if seconds >= least_s), "")


def _has_body_on_its_line(statement: Statement | None) -> bool:
    """`while going(): work()` makes more calls than those of its header."""
    body = getattr(statement.node, "body", []) if statement else []
    return bool(statement and body and body[0].lineno == statement.place.line)


def _qualified(place: Place) -> str:
    """ "pandas.concat"; of a method that no user would recognise, the library alone."""
    file = _FROZEN.sub(r"\1.py", place.file)
    path = PurePath(file.replace("\\", "/"))
    _, installed, within = path.as_posix().rpartition("-packages/")
    library = within.partition("/")[0].removesuffix(".py") if installed else path.stem
    library = path.parent.name if library == "__init__" else library
    return library if place.function.startswith(("_", "<", "new_", "wrap")) else f"{library}.{place.function}"
