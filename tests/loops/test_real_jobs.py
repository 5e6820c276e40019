"""The real command on real pools, clusters and solvers."""

import subprocess
import sys

import pytest

from tests.support.command import run_script, write_script


def findings(result, finding_id: str) -> list[dict]:
    assert result.status == 0, result.stderr
    return [each for each in result.json["findings"] if each["id"] == finding_id]


def line_of(result, text: str) -> int:
    return next(n for n, line in enumerate((result.folder / "job.py").read_text().splitlines(), 1) if text in line)


@pytest.mark.light
def test_a_loop_at_module_level(tmp_path):
    source = """
        import time
        LIMIT, TOLERANCE = 12, 1e-9
        x = 1.0
        for step in range(LIMIT):
            x = 0.9 * x
            time.sleep(0.2)
            if x < TOLERANCE:
                break
    """
    result = run_script(tmp_path, source)
    [finding] = findings(result, "iteration-cap-hit")
    assert "12 iterations (`LIMIT`)" in finding["evidence"][0]
    assert finding["location"]["line"] == line_of(result, "for step")


@pytest.mark.light
def test_the_last_loop_of_a_pools_workers_is_not_lost(tmp_path):
    source = """
        import time
        from multiprocessing import Pool

        def solve(x, max_iter=10):
            for _ in range(max_iter):
                time.sleep(0.2)
                x = 0.9 * x
                if x < 1e-9:
                    break

        if __name__ == "__main__":
            with Pool(2) as pool:
                pool.map(solve, [1.0, 2.0])
    """
    [finding] = findings(run_script(tmp_path, source), "iteration-cap-hit")
    assert "in 2 of the 2 calls seen" in finding["evidence"][0]


def test_a_loop_whose_pass_ends_in_a_branch_is_seen(tmp_path):
    """Python 3.10 and 3.11 hand the GIL over at the loop's last jump, which here has no line."""
    source = """
        import time

        def solve(x, max_iter=20_000_000):
            best = x
            for _ in range(max_iter):
                x = 0.9999999 * x
                if x < 1e-9:
                    break
                if x < best:
                    best = x

        while time.process_time() < 4:
            solve(1.0)
    """
    result = run_script(tmp_path, source, env={"DIAGNOSE_DISABLE": "py-spy"})

    [finding] = findings(result, "iteration-cap-hit")
    assert "`max_iter`" in finding["evidence"][0]
    assert result.json["hot_lines"][0]["location"]["line"] > line_of(result, "def solve")


@pytest.mark.jobs
def test_solvers_are_heard_though_warnings_are_silenced(tmp_path):
    source = """
        import warnings
        import numpy as np
        from scipy import optimize, sparse
        from scipy.sparse import linalg
        from sklearn import cluster, decomposition, ensemble, linear_model, mixture, model_selection

        if __name__ == "__main__":
            warnings.simplefilter("ignore")
            X = np.random.default_rng(0).random((400, 10))
            y = X[:, 0] > 0.5
            slow = linear_model.LogisticRegression(solver="saga", max_iter=2)
            model_selection.cross_val_score(slow, X, y, cv=2)
            cluster.KMeans(10, max_iter=2, n_init=1, random_state=0).fit(X)
            decomposition.NMF(5, max_iter=3).fit(X)
            mixture.GaussianMixture(4, max_iter=2, tol=1e-12).fit(X)
            ensemble.HistGradientBoostingClassifier(max_iter=3).fit(X, y)
            linear_model.Lasso().fit(X, y)
            optimize.minimize(optimize.rosen, np.zeros(9), method="L-BFGS-B", options={"maxiter": 4})
            optimize.least_squares(lambda x: x - 1, np.zeros(2))
            linalg.cg(sparse.diags(np.arange(1.0, 101)), np.ones(100), maxiter=5)
    """
    result = run_script(tmp_path, source)
    solvers = {each.name.rpartition(".")[2]: each for each in result.run.loops.solvers}
    assert {name: (each.calls, each.capped, each.limit) for name, each in solvers.items()} == {
        "LogisticRegression": (2, 2, 2),
        "KMeans": (1, 1, 2),
        "NMF": (1, 1, 3),
        "GaussianMixture": (1, 1, 2),
        "HistGradientBoostingClassifier": (1, 0, None),
        "Lasso": (1, 0, None),
        "minimize": (1, 1, 4),
        "least_squares": (1, 0, None),
        "cg": (1, 1, 5),
    }
    assert solvers["LogisticRegression"].caller.line == line_of(result, "cross_val_score(slow")


@pytest.mark.jobs
def test_hooked_solvers_warn_and_pickle_as_without_the_probe(tmp_path):
    source = """
        import inspect, pickle, warnings
        import cloudpickle, sklearn.base
        import numpy as np
        from scipy.optimize import minimize, rosen
        from scipy.sparse.linalg import cg
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import Lasso

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            minimize(rosen, [0, 0], method="Nelder-Mead", jac=rosen)
            X = np.random.default_rng(0).random((50, 9))
            Lasso(1e-9, max_iter=1).fit(X, X[:, 0] * X[:, 1])
        print([(each.category.__name__, each.filename, each.lineno) for each in caught])
        print(pickle.loads(pickle.dumps(minimize))(rosen, [0, 0]).nit, inspect.signature(minimize), minimize.__name__)
        print(b"diagnose" in cloudpickle.dumps([minimize, sklearn.base.config_context]))
        print(repr(pickle.loads(pickle.dumps(ConvergenceWarning("slow")))))
        print(pickle.loads(cloudpickle.dumps(cg)) is cg, inspect.isfunction(cg), inspect.getfullargspec(cg))
        print(type(sklearn.config_context(assume_finite=True)))
    """
    write_script(tmp_path, source)
    bare = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "ConvergenceWarning" in bare.stdout.splitlines()[0]
    assert run_script(tmp_path, source).stdout == bare.stdout


TAGGED = """
        import numpy as np

        class Tagged(np.ndarray):
            trainable = False

        def make():
            array = np.ones(3).view(Tagged)
            array.trainable = True
            return array
"""


def test_attributes_that_a_pool_drops(tmp_path):
    source = """
        from concurrent.futures import ProcessPoolExecutor

        if __name__ == "__main__":
            with ProcessPoolExecutor(1) as pool:
                future = pool.submit(make)
                print(future.result().trainable)
    """
    result = run_script(tmp_path, TAGGED + source)
    [finding] = findings(result, "lossy-serialization")
    assert result.stdout == "False\n"
    assert finding["evidence"][0] == "A `Tagged` arrives in another process without its attribute `trainable`."
    assert finding["location"]["line"] == line_of(result, "pool.submit")


def test_a_forked_child_looks_at_its_first_pickles_whatever_its_parent_sent(tmp_path):
    source = """
        from multiprocessing import get_context
        from distributed.protocol import pickle

        def send():
            pickle.dumps([make()])

        if __name__ == "__main__":
            for number in range(20):
                pickle.dumps([number])
            child = get_context("fork").Process(target=send)
            child.start()
            child.join()
    """
    result = run_script(tmp_path, TAGGED + source)
    [finding] = findings(result, "lossy-serialization")
    assert finding["location"]["line"] == line_of(result, "[make()]")


def test_a_kind_of_masked_array_that_dask_drops(tmp_path):
    source = """
        import numpy as np
        from distributed.protocol import deserialize, serialize

        class Readings(np.ma.MaskedArray):
            pass

        for array in (np.ma.masked_equal([1, 2], 1), Readings([1, 2], mask=[0, 1])):
            print(type(deserialize(*serialize(array))).__name__)
    """
    result = run_script(tmp_path, source)
    [finding] = findings(result, "lossy-serialization")
    assert result.stdout.split() == ["MaskedArray", "MaskedArray"]
    assert "`Readings` arrives" in finding["evidence"][0]


def test_an_array_that_dask_only_tries_its_own_serializer_on_is_not_lost(tmp_path):
    source = """
        import numpy as np
        from distributed.protocol import deserialize, serialize

        class Readings(np.ndarray):
            pass

        # The lambda makes plain pickle fail. Dask then tries its own serializers, and settles on cloudpickle.
        sent = (np.zeros(2).view(Readings), lambda: None)
        print(type(deserialize(*serialize(sent, ["pickle"], iterate_collection=False))[0]).__name__)
    """
    result = run_script(tmp_path, source)
    assert result.stdout == "Readings\n"
    assert findings(result, "lossy-serialization") == []


@pytest.mark.light
def test_a_class_that_dask_drops_and_the_stall_that_follows(tmp_path):
    source = """
        import time
        from distributed import Client

        def train(weights):
            for _ in range(30):
                time.sleep(0.05)
                loss = float(weights @ weights)
                weights = weights - 0.1 * weights * getattr(weights, "trainable", False)

        if __name__ == "__main__":
            with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
                weights = client.submit(make).result()
                print(type(weights).__name__)
                client.submit(train, weights).result()
    """
    result = run_script(tmp_path, TAGGED + source)
    [lossy], [stalled] = findings(result, "lossy-serialization"), findings(result, "stalled-progress")
    assert result.stdout == "ndarray\n"
    assert "`Tagged` arrives in another process as a plain `numpy.ndarray`" in lossy["evidence"][0]
    assert lossy["location"]["line"] == line_of(result, "submit(make)")
    assert stalled["advice"] == lossy["advice"]
    assert result.json["verdict"] in ("lossy-serialization", "stalled-progress")
