"""Real jobs in which Dask goes through a container item by item, or sends long tasks in a bundle."""

import pytest

from tests.support.command import run_script

pytestmark = [pytest.mark.timing, pytest.mark.light]

TOP = """\
import time
import dask
from distributed import Client

class Whole(dict):
    pass

def look_up(table, key):
    return table[key]

if __name__ == "__main__":
"""
CLIENT = "client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None)"


def alarms(folder, *lines):
    result = run_script(folder, TOP + "".join(f"    {line}\n" for line in lines))
    return [each for each in result.json["findings"] if each["severity"] != "note"]


def test_an_argument_that_every_delayed_call_searches(tmp_path):
    table = "table = dict.fromkeys(range(20_000))"

    [finding] = alarms(tmp_path, table, "dask.compute(*[dask.delayed(look_up)(table, key) for key in range(80)])")

    assert finding["title"] == "A large argument is searched in every call"
    assert finding["advice"].endswith("\ntable = dask.delayed(table, traverse=False)")


def test_an_argument_that_every_submit_reads_through_is_no_small_task(tmp_path):
    table = "table = dict.fromkeys(range(15_000))"

    first, *_ = alarms(tmp_path, CLIENT, table, "client.gather([client.submit(look_up, table, k) for k in range(60)])")

    assert first["id"] == "communication-overhead"
    assert "Whole(table)" in first["advice"]


@pytest.mark.parametrize(("kind", "is_taken_apart"), [("dict", True), ("Whole", False)])
def test_a_scatter_that_takes_a_dict_apart(tmp_path, kind, is_taken_apart):
    table = f"table = {kind}.fromkeys(range(100_000), 1)"

    found = alarms(tmp_path, CLIENT, table, "[handle] = client.scatter([table], broadcast=True)")

    last_lines = [each["advice"].splitlines()[-1] for each in found if each["title"].endswith("sent item by item")]
    assert last_lines == ["[handle] = client.scatter([Whole(table)], broadcast=True)"] * is_taken_apart
