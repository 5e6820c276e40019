"""A watched loop's readings between the start and the end of a window."""

from bisect import bisect_left, bisect_right

from msgspec.structs import replace

from diagnose.analyzers.timeline.windows.spliced import Spliced
from diagnose.recording.loops import Call, Loop


def loop_within(loop: Loop, window: Spliced) -> Loop:
    calls = [call for call in (_call_within(each, window) for each in loop.calls) if call.times]
    share = sum(call.seconds for call in calls) / max(sum(call.seconds for call in loop.calls), 1e-9)
    calls_read = round(loop.calls_read * len(calls) / max(len(loop.calls), 1))
    return replace(loop, calls=calls, seconds=loop.seconds * share, calls_read=calls_read)


def _call_within(call: Call, window: Spliced) -> Call:
    inside = slice(bisect_left(call.times, window.starts[0]), bisect_right(call.times, window.ends[-1]))
    part = replace(call, cpu_s=call.cpu_s[inside], iterations=call.iterations[inside], traces={})
    part.times = [window.clock(time) for time in call.times[inside]]
    part.seconds = call.seconds * len(part.times) / max(len(call.times), 1)
    part.residuals = [residuals[inside] for residuals in call.residuals]
    for name, trace in call.traces.items():
        part.traces[name] = replace(
            trace,
            levels=trace.levels[inside],
            subnormal=trace.subnormal[inside],
            last_change=max(min(trace.last_change, inside.stop - 1) - inside.start, 0),
            as_at_start=trace.as_at_start and not 0 < trace.last_change <= inside.start,
        )
    return part
