"""Versions of one made-up job, for the gate."""

from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.gate.judge import judge
from diagnose.gate.rules import Rules
from diagnose.recording import model
from diagnose.recording.loops import Loss
from tests.support.timelines import SUBMIT, back_to_back, timeline


def even(task_s=0.25, tasks=20, lanes=2, **fields):
    """Healthy: 5 s by default."""
    return timeline([back_to_back(tasks, task_s)] * lanes, **fields)


def pickling(share, **fields):
    """The work of `even`, with a model in each task that takes `share` of the time to unpack."""
    payload = model.Payload("task", "Model", 40, 3_840_000_000, seconds=4.0, place=SUBMIT, task="work", repeats=39)
    return even(0.25 / (1 - share), shares={"compute": 1 - share, "serialize": share}, payloads=[payload], **fields)


def lossy(place=SUBMIT, text="pool.map(work, items)", **fields):
    run = even(sources={place.file: {place.line: model.SourceLine(text)}}, **fields)
    run.loops.losses = [Loss("lib.Tensor", "numpy.ndarray", "dask", ["grad"], place=place)]
    return run


def unobserved():
    run = even()
    return replace(run, workers=[], threads=[], tasks=[], processes=[replace(run.processes[0], probed=False)])


def crashed(status=1):
    run = even()
    run.job.exit_code = status
    return run


def gate(after, before=(), **rules):
    def analyzed(runs):
        return [analyze(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]

    return judge(analyzed(after), Rules(**rules), analyzed(before))


def failed(found):
    return [check.name for check in found.checks if check.result == "failed"]
