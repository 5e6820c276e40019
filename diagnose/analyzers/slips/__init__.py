"""Small mistakes in how work is handed out or waited for. Each leaves cores idle, and one line mends it."""

from diagnose.analyzers.slips.batches import BatchLoop, batch_loop
from diagnose.analyzers.slips.callbacks import slow_callback
from diagnose.analyzers.slips.cores.affinity import tied_to_few_cores
from diagnose.analyzers.slips.cores.busy_manager import works_in_manager
from diagnose.analyzers.slips.cores.few_callers import too_few_callers
from diagnose.analyzers.slips.cores.item_by_item import fed_one_by_one
from diagnose.analyzers.slips.cores.small_pool import busy_pool, too_small
from diagnose.analyzers.slips.cores.spinning_workers import spinning_workers
from diagnose.analyzers.slips.early_calls import called_too_early
from diagnose.analyzers.slips.early_joins import joined_at_once, joined_one_by_one
from diagnose.analyzers.slips.needless_waits import needless_wait
from diagnose.analyzers.slips.pauses import sleeping_driver
from diagnose.analyzers.slips.queues.borrowing import waits_to_borrow
from diagnose.analyzers.slips.queues.listener import listener_in_pool
from diagnose.analyzers.slips.queues.timeouts import timed_out
from diagnose.analyzers.slips.queues.unread import left_unread
from diagnose.analyzers.slips.retries import pauses_to_retry
from diagnose.analyzers.slips.single_lane import left_at_one_lane, left_without_workers
from diagnose.analyzers.slips.unstarted import run_in_place_of_start

WHOLE_JOB_SLIPS = (
    called_too_early,
    joined_at_once,
    joined_one_by_one,
    fed_one_by_one,
    left_at_one_lane,
    left_without_workers,
    run_in_place_of_start,
)
"""With one of these nothing runs side by side, so there is no more to say."""

__all__ = [
    "WHOLE_JOB_SLIPS",
    "BatchLoop",
    "batch_loop",
    "busy_pool",
    "joined_at_once",
    "left_unread",
    "left_without_workers",
    "listener_in_pool",
    "needless_wait",
    "pauses_to_retry",
    "run_in_place_of_start",
    "sleeping_driver",
    "slow_callback",
    "spinning_workers",
    "tied_to_few_cores",
    "timed_out",
    "too_few_callers",
    "too_small",
    "waits_to_borrow",
    "works_in_manager",
]
