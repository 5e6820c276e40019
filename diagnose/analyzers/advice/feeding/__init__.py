"""Advice for a main process that keeps its workers waiting."""

from diagnose.analyzers.advice.advice import Writer
from diagnose.analyzers.advice.feeding import moving, together, writing

WRITERS: dict[str, Writer] = {
    "move-into-tasks": moving.move_into_tasks,
    "submit-together": together.submit_together,
    "break-chain": writing.write_apart,
}
