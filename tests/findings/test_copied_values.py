"""Values that travel with every task of a real job. The advice is followed as it is written."""

from textwrap import dedent, indent

import pytest

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from tests.support import made_up
from tests.support.command import run_script
from tests.support.skips import skip_before_dask

pytestmark = pytest.mark.jobs

CLUSTER = """\
import dask, dask.array as da, dask.bag as db, numpy as np
from distributed import Client

class Model:
    def __init__(self):
        self.weights = np.arange(200_000.0)

    def predict(self, block):
        return block + self.weights[7]

def look_up(table, key):
    return table[key]

if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
"""


def on_cluster(*lines):
    return CLUSTER + indent("\n".join(lines), " " * 8)


def advice_for(result):
    """To send the largest message once. Whether it is the bottleneck depends on how busy the machine is."""
    remedy = Remedy("send-once", "bytes", result.run.payloads[0].place)
    return tailor(View(result.run), made_up.finding(advice="", remedy=remedy)).advice.splitlines()


def bytes_in_tasks(result):
    return sum(each.total_bytes for each in result.run.payloads if each.kind == "task")


def test_a_model_that_a_graph_holds_once_is_counted_in_each_task(tmp_path):
    made, shown = ["model = Model()", "x = da.ones(120, chunks=10)"], "print(y.compute().sum())"
    before = run_script(tmp_path, on_cluster(*made, "y = x.map_blocks(model.predict, dtype=float)", shown))

    payload, sent, (prose, *code) = before.run.payloads[0], bytes_in_tasks(before), advice_for(before)
    after = run_script(tmp_path, on_cluster(*made, *code, shown))

    assert (payload.kind, payload.type_name, payload.count) == ("task", "Model", 12)
    assert 12 * 1.6e6 < sent < 13 * 1.6e6
    assert "`model.predict` takes all of `model`" in prose
    assert after.stdout == before.stdout == "960.0\n"
    assert bytes_in_tasks(after) < 1e6


def test_a_plain_dict_of_many_items_is_scattered_in_one_piece(tmp_path):
    made = "table = {key: 2 * key for key in range(10_000)}"
    used = ["futures = [client.submit(look_up, table, key) for key in range(8)]", "print(client.gather(futures))"]
    before = run_script(tmp_path, on_cluster(made, *used))

    _, *code = advice_for(before)
    after = run_script(tmp_path, on_cluster(made, *code, *used))

    assert code[-1] == "[table] = client.scatter([Whole(table)], broadcast=True)"
    assert after.stdout == before.stdout == "[0, 2, 4, 6, 8, 10, 12, 14]\n"
    assert bytes_in_tasks(after) < 50_000


@pytest.mark.parametrize(
    "line",
    [
        "joblib.Parallel(2, batch_size=1)(joblib.delayed(count)(word) for word in 'abcdef')",
        "dask.compute([dask.delayed(count)(word) for word in 'abcdef'], scheduler='processes', chunksize=1)",
    ],
)
def test_a_global_is_seen_inside_a_function_that_is_sent_whole(tmp_path, line):
    if line.startswith("dask"):
        skip_before_dask((2024, 12), "a task of this Dask is a plain tuple, like that of a pool")
    script = """
        import dask, joblib

        class Index:
            def __init__(self):
                self.text = "abc" * 200_000

        INDEX = Index()

        def count(word):
            return [INDEX.text.count(each) for each in word]

        if __name__ == "__main__":
    """
    payload = run_script(tmp_path, f"{dedent(script)}    {line}").run.payloads[0]

    assert (payload.kind, payload.type_name, payload.count) == ("task", "Index", 6)
