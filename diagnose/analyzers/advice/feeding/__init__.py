"""Advice for a main process that keeps its workers waiting."""

from diagnose.analyzers.advice.advice import Writer
from diagnose.analyzers.advice.feeding import joining, moving, together, writing

WRITERS: dict[str, Writer] = {
    "move-into-tasks": moving.move_into_tasks,
    "submit-together": together.submit_together,
    "use-pool": joining.use_pool,
    "keep-results": together.share_in_one_call,
    "break-chain": writing.write_apart,
}
