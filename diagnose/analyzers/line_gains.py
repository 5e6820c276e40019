"""The hot lines of a run and of each stage, with what the whole job would gain if they were faster."""

from functools import cache

from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import HotLine, Stage
from diagnose.analyzers.lines.hot import HotLines
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.staged import JobReplay
from diagnose.analyzers.timeline.own_threads import drivers_threads
from diagnose.analyzers.timeline.samples import saved_seconds
from diagnose.recording.place import Place

_LINES_PER_STAGE = 3
_MOST_STAGES = 8  # Each of their lines costs two replays.
_NO_GAIN = 0.05  # Of what the line would gain on the critical path. The replay is no more exact than that.


def hot_lines(view: View, replay: JobReplay, stages: list[Stage]) -> list[HotLine]:
    """Those of the whole run. The longest stages are given their own."""
    lines = HotLines(Profile(view))

    @cache
    def gain(place: Place, share: float) -> float | None:
        shares = dict.fromkeys(lines.stacks_at(place), share)
        gain_s = replay.gain([Remedy("speed-up", "slow-line", place, stacks=tuple(shares.items()))])
        # The replay shortens a task's overheads with it, but no line gains more than it took.
        most_s = float(saved_seconds(view, [*view.run.workers, *drivers_threads(view)], shares).sum())
        return None if gain_s is None else min(gain_s, most_s)

    def priced(line: HotLine) -> HotLine:
        if line.state == "startup":
            return line
        free_s = gain(line.place, 1.0)
        matters = free_s is None or free_s >= _NO_GAIN * min(line.seconds, view.wall_s) / view.peak_lanes
        return replace(line, gain_if_halved_s=gain(line.place, 0.5), gain_if_free_s=free_s, holds_job_up=matters)

    working = [stage for stage in stages if stage.kind != "startup"]
    for stage in sorted(working, key=lambda stage: -stage.wall_s)[:_MOST_STAGES]:
        stage.hot_lines = [priced(line) for line in lines.during(stage.spans)[:_LINES_PER_STAGE]]
    return [priced(line) for line in lines.during([(0.0, view.wall_s)])]
