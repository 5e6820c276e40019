"""The forks of multiprocessing, and the libraries on them."""

import pytest

from tests.support import planted
from tests.support.command import run_script

PROLOGUES = {
    "multiprocess": "from pathos.pools import ProcessPool as Pool; chunks = {'chunksize': 2}",
    "billiard": "from billiard import Pool; chunks = {'chunksize': 2}",
    "mpire": "from mpire import WorkerPool as Pool; chunks = {'chunk_size': 2}",
}
JOB = """
if __name__ == "__main__":
    pool = Pool(2)
    print(json.dumps(pool.map(planted, range(28), **chunks)))
    pool.terminate()
"""


@pytest.mark.parametrize("engine", PROLOGUES)
@pytest.mark.light
def test_ledger_tasks_and_payloads(tmp_path, engine):
    result = run_script(tmp_path, f"{PROLOGUES[engine]}\n{planted.TASK}{JOB}")

    planted.assert_ledger_is_true(result, engine)
    [group] = result.run.groups
    assert (group.name, group.count, group.items) == ("planted", 14, 28)
    assert "pool.map" in result.run.sources[group.place.file][group.place.line].text
    assert {"task", "result"} <= {payload.kind for payload in result.run.payloads}
    assert "worker-death" not in [finding["id"] for finding in result.json["findings"]]


@pytest.mark.jobs
def test_a_closure_that_dill_sends_with_every_task_is_named_at_its_line(tmp_path):
    source = """
        from multiprocess import Pool
        def main():
            table = {str(number): (number, number) for number in range(3_000)}
            with Pool(2) as pool:
                print(sum(pool.imap(lambda key: table[key][0], "123456")))
        main()
    """
    result = run_script(tmp_path, source)

    payload = result.run.payloads[0]
    assert result.stdout == "21\n"
    assert (payload.kind, payload.count, payload.place.line) == ("task", 6, 5)
    assert (payload.type_name, payload.shape, payload.repeats) == ("dict", "3,000 items", 5)
