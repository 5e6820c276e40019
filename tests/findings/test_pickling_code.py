"""Small messages that are slow because pickle calls the job's own code."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Payload, Sample
from diagnose.recording.place import Place
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

TITLE = "Your own code makes pickling slow"
CODE = """
class Tagger:
    def {method}(self):
        self.prepare()  # method

    def prepare(self):
        slow()  # slow

def main():
    tagger = Tagger()
    with Pool(2) as pool:
        pool.map(tagger.tag, items)  # send
"""


def pickling(method, in_workers, total_bytes=10_000, more=()):
    if in_workers:
        run = timeline([back_to_back(80, 0.5)] * 2, shares={"compute": 0.05, "serialize": 0.95})
    else:
        run = timeline([back_to_back(80, 0.025, every=0.5)] * 2, feeder=[(0, 39.5, {"serialize": 1.0})])
    places = record_source(run, CODE.format(method=method))
    run.frames = [run.frames[0], Place("/lib/queues.py", 1, "get"), places["method"], places["slow"]]
    run.stacks[1] = [1, 2, 3]
    run.submissions[0].place = run.groups[0].place = places["send"]
    run.payloads = [Payload("task", "arguments", 160, total_bytes, place=places["send"]), *more]
    for owner in run.workers if in_workers else run.threads[1:]:
        owner.samples = [Sample(1, "serialize", owner.ledger.totals["serialize"], owner.ledger.buckets["serialize"])]
    return next(iter(analyze(run).findings), None), places


@pytest.mark.parametrize("method", ["__setstate__", "__init__"])
def test_an_object_that_is_rebuilt_for_each_task_is_sent_once(method):
    finding, places = pickling(method, in_workers=True)

    assert (finding.id, finding.title, finding.place) == ("communication-overhead", TITLE, places["send"])
    assert f"`{method}`" in finding.evidence[0]
    assert f":{places['slow'].line}." in finding.evidence[0]
    assert "initargs=[tagger]" in finding.advice


def test_slow_packing_is_pointed_at_and_not_called_small_tasks():
    finding, places = pickling("__getstate__", in_workers=False)

    assert (finding.title, finding.place) == (TITLE, places["slow"])
    assert finding.saving_s > 30


def test_an_object_that_is_scattered_once_is_no_fault():
    finding, _ = pickling("__init__", in_workers=True, more=[Payload("scatter", "Tagger", 1, 100, seconds=70)])

    assert finding is None


def test_pickling_that_only_names_the_task_is_no_step_of_the_drivers_own():
    run = timeline([back_to_back(80, 0.025, every=0.5)] * 2, driver=[(0, 39.5, {"compute": 1.0})])
    places = record_source(run, CODE.format(method="__init__"))
    run.frames += [places["send"], Place("/lib/tokenize.py", 1, "_normalize_pickle"), places["method"], places["slow"]]
    run.stacks[0] = [2, 3, 4, 5]
    run.payloads = [Payload("task", "arguments", 160, 10_000, place=places["send"])]

    assert [finding.title for finding in analyze(run).findings] == [TITLE]


@pytest.mark.parametrize(("method", "total_bytes"), [("__setstate__", 2_000_000_000), ("save", 10_000)])
def test_neither_many_bytes_nor_another_method_are_put_down_to_it(method, total_bytes):
    finding, _ = pickling(method, in_workers=True, total_bytes=total_bytes)

    assert finding.title != TITLE
