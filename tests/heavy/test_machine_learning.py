"""PyTorch's DataLoader, Hugging Face's datasets and p_tqdm. `.ci/heavy` installs them, and runs these tests."""

import json
import os

import pytest

from tests.support import planted
from tests.support.command import run_script
from tests.support.examples import assert_found_and_fixed, run_example

pytestmark = pytest.mark.timing
OPTIONS = ("--python", os.environ["HEAVY_PYTHON"])

LOADER = """
import torch

class Planted(torch.utils.data.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return planted(index)

if __name__ == "__main__":
    workers = int(sys.argv[1])
    options = {"num_workers": workers, "persistent_workers": workers > 0, "collate_fn": list}
    loader = torch.utils.data.DataLoader(Planted(), 2, **options)
    timed, waited_s = [], 0.0
    for epoch in range(2):
        began = time.perf_counter()
        for batch in loader:
            waited_s += time.perf_counter() - began
            timed += batch
            time.sleep(0.05)
            began = time.perf_counter()
        waited_s += time.perf_counter() - began
    print(json.dumps(timed))
    open("stopwatch", "w").write(str(waited_s))
"""
DATASETS = """
from datasets import Dataset

if __name__ == "__main__":
    rows = Dataset.from_dict({"item": range(60)}).map(lambda row: {"timed": json.dumps(planted(row))}, num_proc=2)
    print(json.dumps([json.loads(timed) for timed in rows["timed"]]))
"""
P_TQDM = """
from p_tqdm import p_map

if __name__ == "__main__":
    print(json.dumps(p_map(planted, range(40), num_cpus=2)))
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_the_wait_for_batches_is_near_a_stopwatch(tmp_path, workers):
    result = run_script(tmp_path, planted.TASK + LOADER, workers, options=OPTIONS)

    [consumer] = result.json["consumers"]
    assert (consumer["passes"], consumer["items"]) == (2, 24)
    assert consumer["wait_s"] == pytest.approx(json.loads((tmp_path / "stopwatch").read_text()), rel=0.1)
    if workers:
        planted.assert_ledger_is_true(result, "pytorch")
        assert [(group.name, group.count, group.items) for group in result.run.groups] == [("Planted", 24, 48)]


@pytest.mark.parametrize("job", [DATASETS, P_TQDM], ids=["datasets", "p_tqdm"])
def test_the_ledger_is_near_the_planted_times(tmp_path, job):
    planted.assert_ledger_is_true(run_script(tmp_path, planted.TASK + job, options=OPTIONS), "multiprocess")


@pytest.mark.parametrize(
    ("name", "verdict", "advice"),
    [
        ("loader_slow_dataset", "starvation", "work out once"),
        ("loader_no_workers", "starvation", "batch_size=32, num_workers="),
        ("loader_restarts", "startup-overhead", "persistent_workers=True"),
        ("datasets_closure", "communication-overhead", "functools.cache"),
        ("pathos_closure", "communication-overhead", "global"),
    ],
)
def test_the_fault_is_the_verdict_at_its_line_and_is_gone_once_fixed(tmp_path, name, verdict, advice):
    assert_found_and_fixed(tmp_path, name, verdict, advice, OPTIONS)


def test_threads_that_fill_the_cores_with_a_program_are_healthy(tmp_path):
    report = run_example(tmp_path, "threads_run_gzip").json

    assert (report["verdict"], report["programs"][0]["command"]) == ("healthy", "gzip")
