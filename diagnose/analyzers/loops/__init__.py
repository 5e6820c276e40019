"""What the findings about loops share."""

from diagnose.analyzers.words import seconds
from diagnose.recording.model import Run

_WORTH_NAMING = 0.2
_UNREAD = {
    "source": "their source was not found. Run the code from a file that is also on this machine.",
    "variables": "this Python allows no safe look at their variables. Python 3.13 or later shows them.",
}


def blind_spots(run: Run) -> list[str]:
    return [
        f"Loops that held {seconds(unread_s)} were not checked for convergence: {_UNREAD[reason]}"
        for reason, unread_s in run.loops.unread_s.items()
        if unread_s >= max(_WORTH_NAMING * run.job.wall_s, 0.5)
    ]
