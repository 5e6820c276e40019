"""A loop that waits for its loader, and why."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.pipelines.loader_words import LoaderWords
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import counted, percent, seconds

_MOST_LOADERS = 4  # Training, validation and test have one each.
_MOST_WORKERS_PER_CORE = 8  # For workers that only wait. Each is a process, with its own memory.
_MADE_IN_A_LOOP = 3  # One helper may make two loaders, for training and validation.
_NEAR_BEST = 1.05  # More workers than it takes to come this near are not worth their memory.
_WORTHWHILE = 0.3  # Of the wait. A setting that removes less does not answer it.
_BUSY = 0.7  # Workers that are less busy are not what limits the loop.
_MOST_OF_THE_WAIT = 0.5
_LONG_WAIT = 0.4  # Of the loop's time. A shorter wait that no setting cures is just the job's work.
_UNEVEN = 3  # Times the mean: an item that outlasts what is fetched ahead.
_MOST_PREFETCHED = 64
_NATIVE_SHARE = 0.3  # Of the loop's CPU time. Idle helper threads use far less.
_QUEUED_SHARE = 0.15  # Of the loop's own time. It also waits a little for a core behind its own helpers.
_BADLY_QUEUED = 0.28  # With less, what its threads gain may outweigh what they cost.
_FULL = 0.8  # Of the cores: then it is the job's own threads that take them.


def find(view: View) -> Iterator[Finding]:
    for loading in view.pacing.loaders[:_MOST_LOADERS]:
        words = LoaderWords(view, loading)
        if loading.restarts_s and loading.restarts + 1 >= _MADE_IN_A_LOOP:
            yield _restarts(words)
        if crowding := _too_many_threads(words) or _too_many_workers(words):
            yield crowding
        if waiting := _more_workers(words) or _slow_handover(words) or _uneven_items(words) or _costly_items(words):
            yield waiting


def _finding(words: LoaderWords, id: str, title: str, evidence: list[str], advice: str, remedy: Remedy) -> Finding:
    finding = Finding(id, title, evidence, advice, place=remedy.place, remedy=remedy)
    finding.lost_s, finding.spans = (
        words.loading.steady_wait_s,
        words.view.spans(words.loading.share * words.view.widths),
    )
    return finding


def _setting(words: LoaderWords, action: str, value: float) -> Remedy:
    consumer = words.consumer
    return Remedy(action, None, consumer.made_at, value, consumer.api, words.loader.options.get(action, ""))


def _starved(words: LoaderWords) -> str:
    return f"The loop waits for its {words.loader.items}"


def _restarts(words: LoaderWords) -> Finding:
    consumer, loading, a_pass = words.consumer, words.loading, words.loader.a_pass
    evidence = [
        f"This loader starts {counted(consumer.producers, 'new worker')} for each of "
        f"{counted(consumer.passes, a_pass)}. {words.loop} waits "
        f"{seconds(loading.restarts_s / loading.restarts)} each time for them to start and stop.",
        f"It works for only {percent(consumer.work_s / loading.loop_s)} of its time.",
    ]
    prose = f"Keep the workers from one {a_pass} to the next."
    if consumer.loaders >= _MADE_IN_A_LOOP:
        prose += f" Make the loader once, before the first {a_pass}."
    advice = f"{prose}\n{words.with_options({'keep-workers-alive': True})}"
    remedy = _setting(words, "keep-workers-alive", True)
    finding = _finding(
        words, "startup-overhead", f"Workers are started again for each {a_pass}", evidence, advice, remedy
    )
    finding.lost_s = finding.saving_s = loading.restarts_s
    return finding


def _best_workers(words: LoaderWords) -> int:
    cores = words.view.cores
    counts = range(1, math.ceil(_MOST_WORKERS_PER_CORE * cores) + 1)
    times = {count: words.loading.loop_s_with(count, cores) for count in counts}
    return next(count for count in counts if times[count] <= _NEAR_BEST * min(times.values()))


def _more_workers(words: LoaderWords) -> Finding | None:
    consumer, loading, cores = words.consumer, words.loading, words.view.cores
    workers = _best_workers(words)
    saving_s = loading.loop_s_with(consumer.producers, cores) - loading.loop_s_with(workers, cores)
    if workers <= consumer.producers or saving_s < _WORTHWHILE * loading.steady_wait_s:
        return None
    options: dict[str, object] = {"set-workers": workers}
    if consumer.passes > 1:
        options["keep-workers-alive"] = True
    prose = f"Let {counted(workers, 'worker')} make the {words.loader.items} while the loop works."
    is_blocked = loading.making_blocked_s > loading.making_cpu_s
    if is_blocked and workers > cores:
        prose += " Waiting needs no core, so they may be more than the cores."
    code, remedy = [words.with_options(options)], _setting(words, "set-workers", workers)
    if consumer.is_stream and consumer.producers <= 1 < workers:
        prose += (
            " First make sure that each worker reads only its own part (of the files, say): "
            "this dataset is a stream, and else every sample would come once for each worker."
        )
        code, remedy = [words.loader.sharding, *code], replace(remedy, action="shard-stream")
    advice, evidence = "\n".join([prose, *code]), [words.waiting(), words.making()]
    finding = _finding(words, "starvation", _starved(words), evidence, advice, remedy)
    finding.saving_s = min(saving_s, loading.steady_wait_s)
    return finding


def _slow_handover(words: LoaderWords) -> Finding | None:
    consumer, loading, item = words.consumer, words.loading, words.loader.item
    moving_s = consumer.receive_s + loading.sending_s / max(consumer.producers, 1)
    if not consumer.producers or moving_s < loading.making_s or moving_s < _WORTHWHILE * loading.steady_wait_s:
        return None
    evidence = [
        words.waiting(),
        f"A {item} takes {words.each(loading.making_s)} to make, but {words.each(loading.sending_s)} to pack in the "
        f"worker and {words.each(consumer.receive_s)} to unpack in the main process.",
    ]
    options: dict[str, object] = {"set-workers": 0, "keep-workers-alive": None, "prefetch-more": None}
    advice = (
        f"Use no workers: a {item} is cheaper to make than to send. To keep them, send fewer and larger arrays, "
        f"since each one is sent by itself.\n{words.with_options(options)}"
    )
    title = f"Sending {words.loader.items} costs more than making them"
    finding = _finding(words, "communication-overhead", title, evidence, advice, _setting(words, "set-workers", 0))
    finding.saving_s = max(loading.steady_wait_s - loading.making_s, 0.0)
    return finding


def _uneven_items(words: LoaderWords) -> Finding | None:
    consumer, loading = words.consumer, words.loading
    if not consumer.prefetch or not loading.item_s or loading.producers_busy >= _BUSY:
        return None
    longest_s, best_s = max(loading.item_s), loading.loop_s_with(consumer.producers, words.view.cores)
    if longest_s < _UNEVEN * loading.making_s / max(consumer.items, 1):
        return None
    # While the slowest item is made, the loop should have enough others to go on with.
    wanted = math.ceil(longest_s / (best_s / max(consumer.items, 1)) / consumer.producers)
    ahead = min(max(2 * wanted, 2 * consumer.prefetch), _MOST_PREFETCHED)
    if ahead <= consumer.prefetch:
        return None
    evidence = [
        words.waiting(),
        f"Yet the workers are busy for only {percent(loading.producers_busy)} of the time: the slowest "
        f"{words.loader.item} takes {seconds(longest_s)}, and each may work only {consumer.prefetch} ahead.",
        words.making(),
    ]
    prose = f"Let the workers get further ahead, so that a slow {words.loader.item} is ready in time. It takes memory."
    advice = f"{prose}\n{words.with_options({'prefetch-more': ahead})}"
    finding = _finding(words, "starvation", _starved(words), evidence, advice, _setting(words, "prefetch-more", ahead))
    finding.saving_s = max(min(loading.loop_s - loading.restarts_s - best_s, loading.steady_wait_s), 0.0)
    return finding


def _costly_items(words: LoaderWords) -> Finding | None:
    consumer, loading, loader = words.consumer, words.loading, words.loader
    # Workers also idle at the end of each pass, so it is enough that their work explains the wait.
    explains_wait = loading.making_s > _MOST_OF_THE_WAIT * consumer.producers * loading.steady_wait_s
    if consumer.producers and loading.producers_busy < _BUSY and not explains_wait:
        return None
    line, _ = words.hot_line()
    why = "More workers would not help: " + (
        f"the job has only {counted(words.view.cores, 'core')}."
        if consumer.producers
        else "there is no core to spare, or sending would cost as much."
    )
    if line is None:
        prose = f"The data is in memory already, so cut each {loader.item} from it in one step, not sample by sample."
        advice = f"{prose}\nfor inputs, labels in zip(all_inputs.split(size), all_labels.split(size)):"
    elif consumer.passes > 1:
        advice = (
            f"Make this line cheaper. What is the same in each of the {counted(consumer.passes, loader.a_pass)}, "
            f"work out once before the first, and only look it up in `{line.function}`."
        )
    else:
        advice = (
            "Make this line cheaper, keep its results in a file for the next run, or use a machine with more cores."
        )
    remedy = Remedy("prepare-once", None, line or consumer.made_at)
    finding = _finding(words, "starvation", _starved(words), [words.waiting(), words.making(), why], advice, remedy)
    if line and consumer.passes > 1:
        finding.saving_s = max(loading.steady_wait_s - loading.making_s / consumer.passes, 0.0) or None
    if loading.steady_wait_s < _LONG_WAIT * loading.loop_s:
        finding.severity = "note"
    return finding


def _is_crowded(words: LoaderWords) -> bool:
    view, loading = words.view, words.loading
    are_cores_full = view.cpu @ loading.share > _FULL * view.cores * (view.widths @ loading.share)
    return bool(are_cores_full) and loading.using_queued_s > _QUEUED_SHARE * words.consumer.work_s


def _too_many_threads(words: LoaderWords) -> Finding | None:
    consumer, loading, cores = words.consumer, words.loading, words.view.cores
    if not consumer.producers or not _is_crowded(words) or loading.native_cpu_s < _NATIVE_SHARE * loading.using_cpu_s:
        return None
    best_s = max((loading.making_cpu_s + loading.using_cpu_s) / cores, loading.using_cpu_s)
    threads = max(int(cores) - math.ceil(loading.making_cpu_s / max(best_s, 1e-9)), 1)
    evidence = [
        f"{words.loop} computes in several threads of its math library, and they fight with the loader's "
        f"{counted(consumer.producers, 'worker')} over {counted(cores, 'core')}.",
        f"It waited {seconds(loading.using_queued_s)} for a core, and such threads also burn CPU time while they "
        "wait for each other.",
    ]
    remedy = Remedy("limit-consumer-threads", None, consumer.made_at, threads, consumer.api)
    prose = f"Leave the workers their cores: allow the loop {counted(threads, 'thread')}, before it begins. Time both."
    advice = advise(words.view.engine, prose, remedy)
    finding = _finding(words, "oversubscription", "More threads than cores", evidence, advice, remedy)
    finding.lost_s = max(loading.loop_s - loading.restarts_s - best_s, 0.0)
    if loading.using_queued_s < _BADLY_QUEUED * consumer.work_s:
        finding.severity = "note"
    return finding


def _too_many_workers(words: LoaderWords) -> Finding | None:
    consumer, loading, cores = words.consumer, words.loading, words.view.cores
    workers = _best_workers(words)
    if consumer.producers <= max(cores, workers) or not _is_crowded(words):
        return None
    evidence = [
        f"This loader's {counted(consumer.producers, 'worker')} share {counted(cores, 'core')} with the loop, which "
        f"waited {seconds(loading.using_queued_s)} for one. Each worker also takes memory and time to start."
    ]
    advice = (
        f"{counted(workers, 'worker')} would feed the loop as well.\n{words.with_options({'set-workers': workers})}"
    )
    remedy = _setting(words, "set-workers", workers)
    finding = _finding(words, "oversubscription", "More workers than cores", evidence, advice, remedy)
    finding.lost_s = loading.using_queued_s
    # The cores stay busy, so the time that the loop lacks is not all lost.
    finding.severity = "note"
    return finding
