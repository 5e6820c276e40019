"""An external program that the workers feed or read through a pipe, and that sets their pace."""

from diagnose.analyzers.timeline.stacks import hottest_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Program

_ALL_THE_TIME = 0.8  # Of the run. It must also start and end.
_PIPES = (".stdin.", ".stdout.")


def busy_program(view: Timeline) -> Program | None:
    """One run of it, which all the workers share."""
    single = (program for program in view.run.programs if program.runs == 1)
    busy = [program for program in single if program.cpu_s * view.others_slowdown > _ALL_THE_TIME * view.wall_s]
    if not (busy and view.run.workers and view.waits_more_than_computes):
        return None
    line = view.source(hottest_line(view, "io"))
    return busy[0] if any(pipe in line for pipe in _PIPES) else None
