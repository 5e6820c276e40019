"""Runs tests that others wrote, bare and under `diagnose run`, and compares their results test by test.

    python benchmarks/no_harm.py --python python3.13 fork spawn forkserver futures
    python benchmarks/no_harm.py --joblib-source JOBLIB --distributed-source DISTRIBUTED joblib distributed
    python benchmarks/no_harm.py --python ENVIRONMENT/bin/python numpy scipy pandas sklearn
    python benchmarks/no_harm.py --mpire-source MPIRE multiprocess mpire

The first line needs an interpreter that has CPython's `test` package. The second needs the source tree of the
installed release, since wheels leave out the tests or their configuration. The third needs those four libraries,
pytest and hypothesis. The fourth needs both what the first and what the second does.
Exits with 1 on any difference.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

LOOPBACK_ONLY = Path(__file__).absolute().with_name("loopback")
CPYTHON = {
    "fork": "test_multiprocessing_fork",
    "spawn": "test_multiprocessing_spawn",
    "forkserver": "test_multiprocessing_forkserver",
    "futures": "test_concurrent_futures",
}
# The tests of what the probe hooks: tasks, serialization, spilling, scattering, and the scheduler's events.
DISTRIBUTED_SLICE = [
    "protocol/tests/test_pickle.py",
    "protocol/tests/test_protocol.py",
    "protocol/tests/test_serialize.py",
    "tests/test_actor.py",
    "tests/test_as_completed.py",
    "tests/test_client_executor.py",
    "tests/test_failed_workers.py",
    "tests/test_spill.py",
    "tests/test_worker_client.py",
    "tests/test_worker_memory.py",
]
# The tests of what the loop reader could disturb (reference counts, resizing, copy on write) and of the hooked solvers.
INSTALLED_SLICES = {
    "numpy": "_core.tests.test_multiarray _core.tests.test_regression _core.tests.test_nditer _core.tests.test_memmap",
    "scipy": "optimize.tests.test_optimize optimize.tests.test_minpack optimize.tests.test_least_squares "
    "optimize.tests.test__root optimize.tests.test_nonlin optimize.tests.test_tnc optimize.tests.test_cobyla "
    "optimize.tests.test_slsqp optimize.tests.test_trustregion sparse.linalg._isolve",
    "pandas": "tests.copy_view tests.frame.test_query_eval tests.computation.test_eval tests.groupby.test_apply",
    "sklearn": "linear_model.tests.test_logistic linear_model.tests.test_sag cluster.tests.test_k_means "
    "mixture impute.tests.test_impute tests.test_base tests.test_config utils.tests.test_parallel",
    # Each start method runs the same tests.
    "multiprocess": "tests.test_multiprocessing_fork",
}
SOURCE_PATHS = {
    "joblib": ["joblib"],
    "distributed": [f"distributed/{path}" for path in DISTRIBUTED_SLICE],
    "mpire": ["tests"],
}


def command_of(suite: str, options: argparse.Namespace, results: Path) -> tuple[list[str], Path | None]:
    """The interpreter's arguments, and the folder to run in."""
    if suite in CPYTHON:
        only = ["--match", options.only] if options.only else []
        return ["-m", "test", "-v", "--timeout", "1800", "--junit-xml", str(results), *only, CPYTHON[suite]], None
    settings = ["-p", "loopback_only", "-p", "no:cacheprovider", "-o", "addopts=", f"--junit-xml={results}"]
    pytest = ["-m", "pytest", "-v", *settings, "-k", options.only or ""]
    if suite in INSTALLED_SLICES:
        modules = [f"{suite}.{name}" for name in INSTALLED_SLICES[suite].split()]
        return [*pytest, "-m", "not slow and not network", "--pyargs", *modules], options.folder
    source = getattr(options, f"{suite}_source")
    if source is None:
        sys.exit(f"The {suite} suite needs --{suite}-source.")
    return [*pytest, *SOURCE_PATHS[suite]], source


def run(suite: str, side: str, options: argparse.Namespace) -> dict[str, str]:
    results = options.folder / f"{suite}.{side}.xml"
    if side not in options.reuse or not results.exists():
        results.unlink(missing_ok=True)
        arguments, folder = command_of(suite, options, results)
        files = ["-o", str(results.with_suffix(".diagnose")), "--json", str(results.with_suffix(".json"))]
        launcher = [sys.executable, "-m", "diagnose", "run", *files, "--"] if side == "watched" else []
        environment = os.environ if suite in CPYTHON else {**os.environ, "PYTHONPATH": str(LOOPBACK_ONLY)}
        with results.with_suffix(".log").open("w") as log:
            command = [*launcher, options.python, *arguments]
            subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    if not results.exists():
        sys.exit(f"The {side} run of {suite} gave no results: see {results.with_suffix('.log')}.")
    return outcomes_in(results)


def outcomes_in(results: Path) -> dict[str, str]:
    outcomes = {}
    for case in ElementTree.parse(results).iter("testcase"):
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        tags = {child.tag for child in case}
        outcomes[name] = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
    return outcomes


def compare(suite: str, options: argparse.Namespace) -> int:
    """Print the differences, and count them."""
    bare, watched = run(suite, "bare", options), run(suite, "watched", options)
    different = sorted(name for name in bare | watched if bare.get(name) != watched.get(name))
    report = json.loads((options.folder / f"{suite}.watched.json").read_text())
    print(
        f"{suite}: bare {dict(Counter(bare.values()))}, watched {dict(Counter(watched.values()))}, "
        f"{len(report['workers'])} workers seen, {len(different)} differences"
    )
    for name in different:
        print(f"  {name}: {bare.get(name)} bare, {watched.get(name)} watched")
    return len(different)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="+", choices=[*CPYTHON, *SOURCE_PATHS, *INSTALLED_SLICES])
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the suites")
    for suite in SOURCE_PATHS:
        parser.add_argument(f"--{suite}-source", type=Path)
    parser.add_argument("--only", help="run only the tests of this name, to tell a flaky test from harm")
    parser.add_argument("--folder", type=Path, help="where logs, results and recordings go")
    parser.add_argument("--reuse", action="append", default=[], choices=["bare", "watched"], help="from --folder")
    options = parser.parse_args()
    options.folder = (options.folder or Path(tempfile.mkdtemp(prefix="no-harm-"))).absolute()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"Logs are in {options.folder}", flush=True)
    return int(sum(compare(suite, options) for suite in options.suites) > 0)


if __name__ == "__main__":
    sys.exit(main())
