"""A baseline's file."""

import shlex
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from diagnose.analyzers import words
from diagnose.errors import DiagnoseError, NotDeliveredError
from diagnose.recording.model import Recording, Run
from diagnose.recording.release import VERSION
from diagnose.recording.storage import file


def load_baseline(path: Path) -> Recording:
    try:
        path.stat()
    except FileNotFoundError:
        make = f"Make it with: diagnose run --repeat 5 --save-baseline {shlex.quote(str(path))} SCRIPT"
        raise DiagnoseError(f"There is no baseline {path}. {_near(path)}{make}") from None
    except OSError:
        pass  # `load` names the cause.
    return file.load(path)


def save_baseline(runs: Sequence[Run], path: Path) -> str:
    """Returns a line for the user."""
    from diagnose.gate.thinning import thin

    if any(run.job.has_failed for run in runs):
        raise NotDeliveredError(f"The baseline {path} was not saved, since the job did not finish well. Fix it first.")
    file.save(Recording([thin(run) for run in runs], VERSION), path)
    facts = f"{words.counted(len(runs), 'run')}, {words.size(path.stat().st_size)}"
    return f"Baseline: {shlex.quote(str(path))} ({facts})"


def _near(path: Path) -> str:
    try:
        near = get_close_matches(path.name, [other.name for other in path.parent.iterdir()], n=1, cutoff=0.8)
    except OSError:
        return ""
    return f"Did you mean {path.with_name(near[0])}? " if near and near[0] != path.name else ""
