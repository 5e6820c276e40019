"""Which remedies can become an edit. This module loads no parser, so every report may ask it."""

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.analyzers.remedy import Remedy
from diagnose.fixes.proof.speed import LEAST_GAIN

_SEND_ONCE = ("sharing:use_initializer", "sharing:share_in_dask", "sharing:share_in_batches", "workers:use_threads")
_PREPARE_ONCE = ("preparing:prepare_once",)
EDITORS: dict[str, tuple[str, ...]] = {
    "batch": (
        "batching:set_batch_size",
        "batching:map_in_batches",
        "batching:map_with_keys",
        "batching:batch_on_cluster",
    ),
    "smaller-chunks": ("batching:set_smaller_batches",),
    "larger-chunks": ("collections:enlarge_chunks", "batching:batch_on_cluster"),
    "more-pieces": ("collections:split_chunks", "batching:set_smaller_batches", "gathering:gather_loop"),
    "send-once": _SEND_ONCE,
    "send-less": _SEND_ONCE,
    "wrap-once": ("sharing:share_in_dask",),
    "return-less": ("workers:use_threads",),
    "stay-lazy": ("workers:use_threads",),
    "reuse-workers": ("reuse:hoist_pool", "reuse:keep_pool", "options:keep_alive"),
    "keep-workers": ("options:keep_workers",),
    "guard-top-level": ("reuse:move_below_guard",),
    "use-processes": ("workers:use_processes",),
    "use-workers": ("options:schedule_in_threads",),
    "more-threads": ("workers:add_threads",),
    "more-workers": ("workers:resize",),
    "fewer-workers": ("workers:resize",),
    "limit-threads": ("options:limit_native_threads",),
    "limit-threads-in-code": ("options:limit_threads_in_code",),
    "one-worker": ("hot_lines:faster_statement",),
    "release-gil": ("options:swap_decorator",),
    "cache-compiled": ("options:swap_decorator",),
    "spread": ("options:unpin",),
    "submit-together": ("gathering:gather_loop", "gathering:gather_computes"),
    "keep-results": ("gathering:gather_computes", "gathering:gather_loop", "collections:persist"),
    "longest-first": ("ordering:longest_first",),
    "set-option": ("options:set_option",),
    "set-workers": ("options:set_option",),
    "keep-workers-alive": ("options:set_option",),
    "prefetch-more": ("options:set_option",),
    "append-call": ("options:append_call",),
    "compute-together": ("gathering:gather_computes", "gathering:gather_loop"),
    "drop-option": ("options:drop_option",),
    "drop-call": ("options:drop_call",),
    "one-partition": ("options:one_partition",),
    "use-set": ("hot_lines:use_set",),
    "append-in-place": ("hot_lines:append_in_place",),
    "concat-once": ("hot_lines:concat_once",),
    "compile-once": ("hot_lines:compile_once",),
    "load-once": ("hot_lines:load_once",),
    "hoist": ("hoisting:hoist",),
    "sliding-window": _PREPARE_ONCE,
    "factor-once": _PREPARE_ONCE,
    "accumulate": _PREPARE_ONCE,
    "use-deque": _PREPARE_ONCE,
    "use-dict": _PREPARE_ONCE,
    "group-once": _PREPARE_ONCE,
    "group-positions": _PREPARE_ONCE,
    "whole-column": ("hot_lines:whole_column",),
    "plain-rows": ("hot_lines:faster_statement",),
    "vectorize": ("hot_lines:faster_statement",),
    "use-faster-call": ("hot_lines:faster_statement",),
    "multiply-floats": ("hot_lines:faster_statement",),
    "iso-dates": ("hot_lines:faster_statement",),
    "chain-lists": ("hot_lines:faster_statement",),
    "skip-sort": ("hot_lines:faster_statement",),
    "fold-groups": ("hot_lines:faster_statement",),
    "keep-on-cluster": ("hot_lines:faster_statement",),
    "drop-collect": ("hot_lines:drop_collect",),
    "freeze-gc": ("hot_lines:freeze_heap",),
    "raise-gc-threshold": ("hot_lines:raise_threshold", "hot_lines:freeze_heap"),
}
"""By a remedy's action: the functions in `edits/` that may carry it out, the likeliest first."""

_WORTH_A_TRIAL = 0.8  # Of the time: what the replay must promise for more workers.
MORE_WORKERS = "more-workers"


def remedies_to_try(diagnosis: Diagnosis) -> list[tuple[str, Remedy]]:
    """With the id of their finding, the most promising first. Those of notes too, since the trial decides."""
    findings = diagnosis.findings
    if not diagnosis.alarms:  # In a healthy job, a trial of a small matter could only win by chance.
        findings = [each for each in findings if (each.saving_s or 0) >= LEAST_GAIN * diagnosis.run.job.wall_s]
    remedies = [(each.id, remedy) for each in findings if each.remedy for remedy in _with_fallback(each.remedy)]
    found = [(name, remedy) for name, remedy in remedies if remedy.action in EDITORS]
    if workers := _better_worker_count(diagnosis):
        found.append((MORE_WORKERS, Remedy(MORE_WORKERS, None, value=workers)))
    return found


def _with_fallback(remedy: Remedy) -> list[Remedy]:
    """Where `persist()` does not fit or does not pay, one `compute` for all results may."""
    if remedy.action == "append-call" and remedy.removes == "repeats":
        return [remedy, Remedy("compute-together", remedy.removes, remedy.place)]
    return [remedy]


def has_edit_to_try(diagnosis: Diagnosis) -> bool:
    remedies = [alarm.remedy for alarm in diagnosis.alarms if alarm.remedy]
    if any(each.action in EDITORS and (each.place is None or each.place.user) for each in remedies):
        return True
    return _better_worker_count(diagnosis) is not None


def _better_worker_count(diagnosis: Diagnosis) -> int | None:
    """Idle cores are no finding, since a job may be meant to leave some."""
    cores = int(diagnosis.cores)
    if not 0 < sum(worker.threads for worker in diagnosis.workers) < cores:
        return None
    promised_s = min((point.wall_s for point in diagnosis.what_if if point.workers <= cores), default=None)
    if promised_s is None or promised_s > _WORTH_A_TRIAL * diagnosis.run.job.wall_s:
        return None
    return min(cores, diagnosis.sizing.enough_workers) if diagnosis.sizing else cores
