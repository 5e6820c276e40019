"""A real notebook, run by a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.light

CELLS = {
    "setup": """\
%load_ext diagnose
import functools, multiprocessing, time

def look_up(table, key):
    return table[key]

def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass

table = {number: str(number) for number in range(500_000)}""",
    "pool": """\
%%diagnose result

with multiprocessing.get_context("fork").Pool(2) as pool:
    found = pool.map(functools.partial(look_up, table), range(18), chunksize=1)
len(found)""",
    "result": "print(result.verdict, result.findings[0].location.file, result.findings[0].location.line, found[-1])",
    "cluster": """\
from distributed import Client
client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None)
first = min(client.nthreads())""",
    "dask": """\
%%diagnose
client.gather(client.map(work, [0.2] * 20, pure=False, workers=[first]));""",
    "solver": """\
def solve(x, max_iter=150):
    for _ in range(max_iter):
        work(0.02)
        new = 1 - x
        change = abs(new - x)
        x = new
        if change < 1e-6:
            break
    return x""",
    "loop": """\
import diagnose
with diagnose.watch():
    client.gather(client.map(solve, [0.1, 0.2]))""",
    "hooks": """\
import sys
print(set(client.run(lambda: hasattr(sys, "_diagnose_probe")).values()), hasattr(sys, "_diagnose_probe"))
client.close()""",
    "error": "%%diagnose\nraise KeyError('mine')",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS.values()])
    notebook.cells[-1].metadata.tags = ["raises-exception"]
    folder = {"metadata": {"path": str(tmp_path_factory.mktemp("notebook"))}}
    NotebookClient(notebook, timeout=150, kernel_name="python3", resources=folder).execute()
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


def shown(outputs, kind):
    return [output.data for output in outputs if output.output_type == kind]


def test_a_multiprocessing_cell(outputs):
    (report,) = shown(outputs["pool"], "display_data")
    assert "Communication overhead" in report["text/html"]
    assert "In[2]:4" in report["text/plain"]
    assert "found = pool.map(" in report["text/plain"]
    assert shown(outputs["pool"], "execute_result") == [{"text/plain": "18"}]
    assert outputs["result"][0].text.split() == ["communication-overhead", "In[2]", "4", "17"]


def test_a_dask_cell_with_a_running_client(outputs):
    (report,) = shown(outputs["dask"], "display_data")
    assert "diagnose explain single-worker-hotspot" in report["text/html"]
    assert "2 workers on" in report["text/plain"]
    assert shown(outputs["dask"], "execute_result") == []
    assert outputs["hooks"][0].text == "{False} False\n"


def test_a_loop_on_a_dask_worker_is_traced_to_its_cell(outputs):
    (report,) = shown(outputs["loop"], "display_data")
    assert "diagnose explain iteration-cap-hit" in report["text/html"]
    assert "In[6]:" in report["text/plain"]


def test_an_error_in_the_cell_is_the_cell_s_error(outputs):
    assert [output.output_type for output in outputs["error"]] == ["display_data", "error"]
    assert "get_ipython()" not in outputs["error"][0].data["text/html"]
    assert outputs["error"][1].ename == "KeyError"
