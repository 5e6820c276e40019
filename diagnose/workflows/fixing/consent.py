"""Says what `diagnose fix` is about to do, and asks."""

import contextlib
import sys
from pathlib import Path

from diagnose.analyzers import words
from diagnose.collectors.trials.project import Project
from diagnose.errors import DiagnoseError
from diagnose.recording.secrets import mask_command
from diagnose.recording.storage import file, store
from diagnose.workflows.fixing.bench import MOST_RUNS
from diagnose.workflows.fixing.search import USUAL_RUNS
from diagnose.workflows.messages import say


def announce(command: list[str], project: Project, budget_s: float | None) -> None:
    took_s = _last_wall_s(command)
    length = f"{words.seconds(USUAL_RUNS * took_s)}" if took_s else f"{USUAL_RUNS} times as long as one run"
    bound = f"It stops after {words.seconds(budget_s)}." if budget_s else "--budget SECONDS sets a limit."
    say(f"This runs {Path(command[1]).name} about {USUAL_RUNS} times (at most {MOST_RUNS}), in a copy of")
    for root in project.roots:
        say(f"  {root}")
    say(f"That takes about {length}, and {words.size(project.size_bytes)} of disk. {bound}")
    say("What the job does outside the copy (a database, a bucket, mail) is repeated each time.")


def agrees() -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        raise DiagnoseError("There is no terminal to ask on. If the job may be run many times, add --yes.")
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _last_wall_s(command: list[str]) -> float | None:
    """If the latest run in this folder was of this job."""
    with contextlib.suppress(DiagnoseError):
        job = file.load(store.latest()).runs[-1].job
        if job.command[1:] == mask_command(command)[1:] and job.ended_by == "exit":
            return job.wall_s
    return None
