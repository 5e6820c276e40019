"""A run's samples, sorted under the user's statements."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

import numpy as np
from msgspec import Struct

from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.own_threads import drivers_threads
from diagnose.analyzers.timeline.samples import is_from_outside
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import READY_STATES, Container, Sample, Thread, Worker
from diagnose.recording.place import Place

_MOST_LINES = 80  # Cooler lines than these cannot add up to a finding, and each costs a search of the source.
_LEAST_REPEATS = 2  # Work that is done once can still straddle the end of one task.
_NOT_COLUMNS = ("columns", "index", "values", "T", "shape", "dtypes")
_MIDDLE = (0.1, 0.9)  # Of a line's time: its first and last samples blur into the tasks around it.


class Seen(Struct, frozen=True, eq=False, dict=True):
    """A sample, with its stack and whose it is."""

    sample: Sample
    stack: list[Place]
    owner: Worker | Thread

    @cached_property
    def user_depths(self) -> list[int]:
        return [depth for depth, place in enumerate(self.stack) if place.user]

    @property
    def beneath(self) -> list[Place]:
        """The library frames below the user's innermost line."""
        return self.stack[self.user_depths[-1] + 1 :] if self.user_depths else self.stack

    @property
    def is_from_outside(self) -> bool:
        return is_from_outside(self.sample)

    @property
    def is_exact(self) -> bool:
        """The probe too sees the right line of a thread that waits, or that is past the start of a library's call."""
        is_waiting = self.sample.state not in READY_STATES or self.sample.is_helped
        return self.is_from_outside or is_waiting or len(self.beneath) > 1

    def is_in(self, *files: str) -> bool:
        """Whether a frame beneath the user's line is in a library whose path holds one of `files`."""
        return any(in_library(place, *files) for place in self.beneath)


def in_library(place: Place, *files: str) -> bool:
    path = place.file.replace("\\", "/")
    return not place.user and any(f"/{file}" in path for file in files)


def seconds_of(seen: Iterable[Seen]) -> float:
    return sum(each.sample.seconds for each in seen)


def compiled_seconds(seen: Iterable[Seen]) -> float:
    """Inside an operator or a call of compiled code."""
    return sum(each.sample.seconds * (each.sample.operator_share + (each.sample.call_share or 0.0)) for each in seen)


class Site(Struct):
    """One statement of the user's that held time."""

    statement: Statement
    seen: list[Seen] = []
    """In it, or in anything that it called."""
    own: list[Seen] = []
    """Those with no other statement of the user's beneath."""

    @property
    def exact(self) -> list[Seen]:
        """Of its own, those that cannot be the time of a slow operator just before it."""
        return [each for each in self.own if each.is_exact]


class Profile:
    def __init__(self, view: Timeline) -> None:
        self.view = view
        self.owners: list[Worker | Thread] = [*view.run.workers, *drivers_threads(view)]
        self._statements: dict[Place, Statement | None] = {}

    @cached_property
    def seen(self) -> list[Seen]:
        """All that is not waiting for work or for results."""
        samples = ((sample, owner) for owner in self.owners for sample in owner.samples)
        busy = ((sample, owner) for sample, owner in samples if sample.state != "queue_wait")
        return [Seen(sample, self.view.stack(sample.stack), owner) for sample, owner in busy]

    @cached_property
    def working(self) -> list[Seen]:
        """What faster code could shorten."""
        return [each for each in self.seen if each.sample.state in (*READY_STATES, "io", "serialize")]

    def statement(self, place: Place) -> Statement | None:
        if place not in self._statements:
            self._statements[place] = statement_at(self.view.run, place)
        return self._statements[place]

    @cached_property
    def sites(self) -> list[Site]:
        held = Totals.of((each.stack[at], each.sample.seconds) for each in self.working for at in each.user_depths)
        statements = {place: self.statement(place) for place, _ in held.most_common(_MOST_LINES)}
        sites: dict[ast.stmt, Site] = {}
        for each in self.working:
            for depth in each.user_depths:
                if statement := statements.get(each.stack[depth]):
                    site = sites.setdefault(statement.node, Site(statement))
                    if each not in site.seen[-1:]:  # A recursion, or a comprehension's own frame.
                        site.seen.append(each)
                    if depth == each.user_depths[-1]:
                        site.own.append(each)
        return list(sites.values())

    def calls(self, *names: str) -> Iterator[tuple[Site, Call]]:
        """The calls of these names in statements that held time."""
        return ((site, call) for site in self.sites for call in site.statement.calls if call.name in names)

    def container(self, statement: Statement, name: str) -> Container | None:
        """What the probe saw under a name that `statement` uses."""
        variable = re.split(r"[.\[]", name)[0]
        name = re.sub(r"^(\w+)\[[^][:]*\]$", r"\1[]", name)  # The probe notes a dict's entries under one name.
        named = [each for each in self._containers[name] if each.place.file == statement.place.file]
        function = statement.function
        if name.startswith("self."):
            return next(iter(named), None)
        if function is None or not _is_local(function, variable):
            closed_over = [each for each in named if each.place.function == statement.place.function]
            return next(iter([each for each in named if each.is_global] or closed_over), None)
        first, last = function.lineno, function.end_lineno or 0
        return next((each for each in named if not each.is_global and first <= each.place.line <= last), None)

    def dimensions(self, statement: Statement, name: str) -> int | None:
        """Of the NumPy array of this name; None if it is none."""
        found = self.container(statement, name)
        count, is_array, _ = found.type.partition("-d array") if found else ("", "", "")
        return int(count) if is_array and count.isdecimal() else None

    def holds_integers(self, statement: Statement, name: str) -> bool:
        found = self.container(statement, name)
        return found is not None and found.type.endswith("array of integers")

    def is_column(self, statement: Statement, node: ast.expr) -> bool:
        """Whether it is a pandas Series, or one column of a DataFrame."""
        match node:
            case ast.Subscript(value=table, slice=ast.Constant(value=str())) | ast.Attribute(value=table):
                if (found := self.container(statement, ast.unparse(table))) and found.type == "DataFrame":
                    return not (isinstance(node, ast.Attribute) and node.attr in _NOT_COLUMNS)
        found = self.container(statement, ast.unparse(node))
        return found is not None and found.type == "Series"

    def is_done_in_every_task(self, seen: list[Seen]) -> bool:
        """Whether tasks kept ending while this time was spent. What is done once in each worker is over before."""
        by_worker: defaultdict[int, list[Seen]] = defaultdict(list)
        for each in seen:
            by_worker[id(each.owner)].append(each)
        for own in by_worker.values():
            spent = np.cumsum(self.view.sum(each.sample.when for each in own))
            first, last = np.searchsorted(spent, spent[-1] * np.array(_MIDDLE))
            ended = self.view.sum([own[0].owner.over_time.get("tasks")])
            lanes = own[0].owner.threads if isinstance(own[0].owner, Worker) else 1
            if ended[first:last].sum() >= _LEAST_REPEATS * lanes and not self._is_brief(first, last, own[0].owner):
                return True
        return False

    def _is_brief(self, first: int, last: int, owner: Worker | Thread) -> bool:
        """Brief tasks that follow a first load end in its last window, and must not count as its repeats."""
        busy = self.view.state_of([owner], "compute", "io", "serialize")
        return bool(busy[first:last].sum() < 0.5 * busy.sum())

    @cached_property
    def _containers(self) -> defaultdict[str, list[Container]]:
        by_name: defaultdict[str, list[Container]] = defaultdict(list)
        for each in self.view.run.containers:
            by_name[each.name].append(each)
        return by_name


@lru_cache(maxsize=1024)
def _is_local(function: ast.AST, name: str) -> bool:
    nodes = list(ast.walk(function))
    if any(isinstance(node, ast.Global) and name in node.names for node in nodes):
        return False
    stored = (node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return name in (*stored, *(node.arg for node in nodes if isinstance(node, ast.arg)))
