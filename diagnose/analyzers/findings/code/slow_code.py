"""The workers are busy, but on a line that has a known, much faster form."""

import re
from collections.abc import Iterator

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.lines.match import Match
from diagnose.analyzers.lines.patterns import PATTERNS
from diagnose.analyzers.lines.profile import Profile, Seen, seconds_of
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import percent, seconds
from diagnose.recording.model import Worker

ENTRY = Entry(
    id="slow-code",
    order=20,
    gist="the workers are busy, but on a line that has a known, much faster form",
    meaning="The work is shared well, but much of it need not be done: a list is searched where a set would do, a "
    "table is worked through value by value, or a file is loaded again in every task.",
    recognised="A line that holds much of the time matches one of the patterns in docs/hot-lines.md, in its source "
    "and in what was seen of it. A line that is only busy is no fault.",
    fix="Rewrite the line as the report shows. More workers would only spread the waste.",
    per_stage=True,
    since_revision=2,
    on_any_machine=True,
    needs=("probe",),
    effects_at_its_line=("io-bound", "repeated-work"),
)

_IMPORTS = {
    **{module: f"import {module}" for module in ("collections", "copy", "functools", "heapq", "itertools")},
    "datetime": "from datetime import datetime",
    "np": "import numpy as np",
    "pd": "import pandas as pd",
}
_BEYOND_DOUBT = 0.6  # Of all work.
_LEAST_SHARE = 0.04  # Of the run. Less is not worth a note, and leaves its samples to the loop around it.


def find(view: View) -> Iterator[Finding]:
    profile = Profile(view)
    least_s = _LEAST_SHARE * view.wall_s
    if seconds_of(each for each in profile.working if each.user_depths) < least_s / 2:
        return
    claimed: dict[Seen, float] = {}
    for pattern in PATTERNS:
        for match in pattern.find(profile):
            if _is_where_threads_swap(view, profile, match):
                continue
            gains = {seen: min(share, 1 - claimed.get(seen, 0.0)) for seen, share in match.gains.items()}
            if sum(seen.sample.seconds * share for seen, share in gains.items()) >= least_s:
                claimed.update({seen: claimed.get(seen, 0.0) + share for seen, share in gains.items()})
                yield _finding(view, profile, match, gains)


def _is_where_threads_swap(view: View, profile: Profile, match: Match) -> bool:
    """From inside, threads that take turns are found only at the line that lets go of the GIL, whatever it costs.

    From outside they are found there too often, since one that has just been woken counts as running.
    """
    if view.losses.held_back < 1 / 2:
        return False
    seen_from_outside_s = seconds_of(seen for seen in match.gains if seen.is_from_outside)
    if seen_from_outside_s > _BEYOND_DOUBT * seconds_of(profile.working):
        return False
    return seconds_by_line(view, view.lane_owners, "io", "lock_wait")[match.place] > _LEAST_SHARE * view.wall_s


def _finding(view: View, profile: Profile, match: Match, gains: dict[Seen, float]) -> Finding:
    held = Totals.of((seen.sample.stack, seen.sample.seconds) for seen in profile.working)
    saved = Totals.of((seen.sample.stack, seen.sample.seconds * share) for seen, share in gains.items())
    shares = tuple((stack, saved_s / held[stack]) for stack, saved_s in saved.items() if saved_s > 0)
    code = [*_imports(profile, match), *match.code]
    remedy = Remedy(match.action, "slow-line", match.place, setting=match.setting, text="\n".join(code), stacks=shares)
    evidence = [match.why, _cost(profile, gains)]
    if not match.is_certain:
        evidence.append("The time was seen at or just after this line, so it may be a neighbour's.")
    advice = "\n".join([match.fix, *code])
    return ENTRY.loss(view, _lost(view, gains), remedy, match.title, evidence, advice, match.is_trade_off)


def _imports(profile: Profile, match: Match) -> Iterator[str]:
    """What the faster form needs, and the slow one did not."""
    statement = profile.statement(match.place)
    for name, line in _IMPORTS.items():
        is_used = any(re.search(rf"(?<![\w.]){name}\.\w", code) for code in match.code)
        if is_used and statement and not statement.definitions(name):
            yield line


def _cost(profile: Profile, gains: dict[Seen, float]) -> str:
    wasted = Totals.of((isinstance(each.owner, Worker), each.sample.seconds * share) for each, share in gains.items())
    in_workers = wasted[True] >= wasted[False]
    working_s = seconds_of(each for each in profile.working if isinstance(each.owner, Worker) == in_workers)
    whose = "the workers'" if in_workers else "the script's own"
    return (
        f"That wastes about {seconds(wasted[in_workers])}, {percent(wasted[in_workers] / working_s)} of {whose} work."
    )


def _lost(view: View, gains: dict[Seen, float]) -> Array:
    """Wall time: the lanes' seconds over the lanes that were busy, and the driver's as far as lanes stood idle."""
    busy = view.busy_lanes / view.widths
    lane_weight = 1 / np.maximum(busy, 1)
    driver_weight = 1 - np.clip(busy / view.peak_lanes, 0, 1)
    lost = np.zeros(view.n)
    for seen, share in gains.items():
        weight = lane_weight if isinstance(seen.owner, Worker) else driver_weight
        lost += over_time(view, seen.sample) * share * weight
    return np.minimum(lost, view.widths)
