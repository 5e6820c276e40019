"""What is sent is recorded by size, type and line, and nothing of its content."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest

from diagnose.collectors.probe.engines._wrappers import name_of
from diagnose.collectors.probe.inspection.sizes import describe, estimate
from tests.support.command import run_script

MODEL = """
import numpy as np
class Model:
    def __init__(self):
        self.name = "do-" + "not-record"
        self.weights = np.ones((500, 1000))
    def score(self, item):
        return item
if __name__ == "__main__":
    model = Model()
"""


def largest(result):
    payload = result.run.payloads[0]
    return payload.kind, payload.type_name, payload.count, payload.part, payload.part_shape, payload.place.line


def test_a_bound_method_brings_its_object(tmp_path):
    lines = "    from multiprocessing import Pool\n    with Pool(2) as pool: pool.map(model.score, range(6), 1)\n"
    result = run_script(tmp_path, MODEL + lines)

    assert largest(result) == ("task", "Model", 6, "weights", "500 × 1,000 float64", 11)
    assert 24e6 < result.run.payloads[0].total_bytes < 24.1e6
    assert result.run.payloads[0].repeats == 5
    assert "do-not-record" not in repr(result.run)


def test_round_trips_are_counted_up_to_the_moment_that_the_pool_ends_its_workers(tmp_path):
    script = """
from multiprocessing import Manager, Pool
def fill(table):
    for key in range(100):
        table[key] = key
if __name__ == "__main__":
    with Manager() as manager, Pool(2) as pool:
        pool.map(fill, [manager.dict()] * 80, 1)
"""
    [trips] = [each for each in run_script(tmp_path, script).run.payloads if each.kind == "proxy" and each.from_worker]

    assert trips.count == pytest.approx(8_000, abs=2 * 50)


@pytest.mark.parametrize("size", [10_000, 400_000])
def test_results_are_counted_up_to_the_moment_that_the_pool_ends_its_workers(tmp_path, size):
    script = f"""
from multiprocessing import Pool
if __name__ == "__main__":
    with Pool(2) as pool:
        for _ in pool.imap(bytes, [{size}] * {100_000_000 // size}):
            pass
"""
    payloads = run_script(tmp_path, script).run.payloads

    assert sum(each.total_bytes for each in payloads if each.kind == "result") == pytest.approx(100e6, rel=0.025)


def test_data_in_a_dask_graph(tmp_path):
    lines = """    from distributed import Client
    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        client.gather([client.submit(Model.score, model, n) for n in range(3)])
"""
    assert largest(run_script(tmp_path, MODEL + lines)) == ("task", "Model", 3, "weights", "500 × 1,000 float64", 12)


@pytest.mark.quick
@pytest.mark.parametrize("kind", ["float64", "string[pyarrow]"])
def test_a_table_that_has_been_used_is_still_found_in_a_message(kind):
    table = pd.DataFrame({"price": np.arange(100_000)}).astype(kind)
    table.describe()  # This fills the caches of its blocks.

    assert describe((1, [table, "key"]))[1].type == "DataFrame"
    assert estimate(table) == pytest.approx(table.memory_usage().sum(), rel=0.05)


@pytest.mark.quick
def test_a_model_that_keeps_its_data_in_compiled_code_outweighs_the_chunk_beside_it():
    from sklearn.ensemble import RandomForestRegressor

    rows = np.random.default_rng(0).random((2_000, 4))
    model = RandomForestRegressor(5).fit(rows, rows[:, 0])
    light, heavy = (model, rows), (model, np.tile(rows, (100, 1)))

    subject, facts = describe(light, len(pickle.dumps(light)))

    assert (subject, facts.type, facts.part) == (id(model), "RandomForestRegressor", "estimators_")
    assert describe(heavy, len(pickle.dumps(heavy)))[1].type == "ndarray"


@pytest.mark.quick
def test_describing_an_object_runs_none_of_its_code():
    calls = []

    class Wary:
        def __init__(self):
            self.table = np.zeros(100_000)

        def __getattribute__(self, name):
            calls.append(name)
            return object.__getattribute__(self, name)

        def __len__(self):
            calls.append("len")
            return 0

    assert describe((1, [Wary()]), 10**8)[1].part == "table"
    assert calls == []


@pytest.mark.timing  # A call that takes over 15 ms counts as a wait for the actor.
def test_round_trips_to_a_variable_and_an_actor_are_counted_at_their_lines(tmp_path):
    source = """
        from distributed import Client, Variable
        class Tally:
            def add(self):
                return 1
        if __name__ == "__main__":
            with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
                flag, tally = Variable("flag"), client.submit(Tally, actor=True).result()
                flag.set(2)
                print(sum(flag.get() * tally.add().result() for _ in range(200)))
    """
    result = run_script(tmp_path, source)

    trips = {
        each.type_name: each
        for each in sorted(result.run.payloads, key=lambda each: each.count)
        if each.kind == "proxy"
    }
    assert result.stdout == "400\n"
    assert trips["Variable"].place.line == trips["Actor"].place.line
    assert all(100 < each.count <= 200 for each in trips.values())


@pytest.mark.quick
def test_a_task_is_named_after_the_function_inside_a_cache():
    assert name_of(functools.cache(largest)) == ("largest", 1)
