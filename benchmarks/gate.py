"""How often the gate cries wolf, and how often it misses. The figures are in docs/ci.md.

python benchmarks/gate.py identical|slower|faults --keep FOLDER

Runs that FOLDER already holds are not made again, so rules can be changed and judged anew at no cost.
"""

import argparse
import contextlib
import fcntl
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.findings import FINDING_IDS
from diagnose.gate.judge import judge
from diagnose.gate.rules import Rules
from diagnose.gate.thinning import thin
from diagnose.recording.storage.file import load

EXAMPLES = Path(__file__).parents[1] / "examples"
JOB = Path(__file__).with_name("gate_job.py")
# Faulty jobs too: their findings hover near thresholds, where a gate is most likely to flip.
IDENTICAL = [
    ("healthy", "fixed"),
    ("communication_overhead", "fixed"),
    ("straggler", "slow"),
    ("starvation", "fixed"),
    ("lock_contention", "slow"),
    ("startup_overhead", "slow"),
    ("single_worker_hotspot", "fixed"),
    ("gil_contention", "slow"),
]
# Each run is compared with the one before it: q is quiet, and h has a hog beside it.
PATTERNS = ("qqqhqq", "qqqhqh")
HOLD_S = 55


class Measurement:
    def __init__(self, run):
        self.wall_s, self.whole = run.job.wall_s, analyze(run)
        self.as_baseline = analyze(thin(run))


class Bench:
    def __init__(self, options):
        self.options = options
        options.keep.mkdir(parents=True, exist_ok=True)

    def record(self, wanted):
        """`wanted` holds a name, a command and whether a hog runs, for each run. Returns them by name."""
        paths = [self.options.keep / f"{name}.diag" for name, _, _ in wanted]
        missing = [(path, *rest) for path, (_, *rest) in zip(paths, wanted, strict=True) if not path.exists()]
        while missing:
            with self.locked():
                until = time.monotonic() + HOLD_S
                while missing and time.monotonic() < until:
                    path, command, with_hog = missing.pop(0)
                    with hog() if with_hog else contextlib.nullcontext():
                        self.run(path, command)
            time.sleep(0.1)  # Lets others take the lock.
        return {path.stem: Measurement(load(path).runs[0]) for path in paths}

    def run(self, path, command):
        options = ["--no-config", "--timeout", "20", "--python", self.options.python, "-o", path]
        subprocess.run([sys.executable, "-m", "diagnose", "run", *options, *command], capture_output=True, check=False)

    @contextlib.contextmanager
    def locked(self):
        with (self.options.lock or self.options.keep / "lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


@contextlib.contextmanager
def hog():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def tally(counts, kind, name, before, after):
    found = judge([run.whole for run in after], Rules(), [run.as_baseline for run in before])
    ratio = statistics.median(run.wall_s for run in after) / statistics.median(run.wall_s for run in before)
    counts.setdefault(kind, Counter()).update(["comparisons", found.result] + ["over 10%"] * (ratio > 1.1))
    if found.result != "passed" and "slower" not in kind:
        print(f"{name} ({kind}): {found.result}", *found.reasons, sep="\n    ")
    return found


def show(counts):
    columns = ("comparisons", "failed", "undecided", "named", "over 10%")
    print(" " * 34 + "".join(f"{column:>13}" for column in columns))
    for kind, count in counts.items():
        print(f"{kind:34}" + "".join(f"{count[column]:13}" for column in columns))


def identical(bench):
    jobs = [
        [(f"same-{name}-{n}{mark}", [EXAMPLES / f"{name}.py", variant], mark == "h") for n, mark in enumerate(pattern)]
        for (name, variant), pattern in zip(IDENTICAL, itertools.cycle(PATTERNS))
    ]
    runs, counts = bench.record([*itertools.chain(*jobs)]), {}
    for job in jobs:
        for one, other in itertools.permutations(job, 2):
            kind = "no hog" if one[2] == other[2] else "hog beside one side"
            kind = kind if (one, other) in itertools.pairwise(job) else "all other pairs"
            tally(counts, kind, f"{one[0]} to {other[0]}", [runs[one[0]]], [runs[other[0]]])
    show(counts)


def slower(bench):
    """Each side's five runs come in one block, as a stored baseline's do, so drift counts against the gate."""
    blocks = {"base": ("1", False), "slower": ("1.3", False), "same": ("1", False), "hog": ("1", True)}
    trials, counts = range(bench.options.trials), {}
    wanted = itertools.product(trials, blocks, range(5))
    runs = bench.record([(f"five-{trial}-{k}-{n}", [JOB, blocks[k][0]], blocks[k][1]) for trial, k, n in wanted])
    sides = {(trial, k): [runs[f"five-{trial}-{k}-{n}"] for n in range(5)] for trial in trials for k in blocks}
    for one, other in itertools.permutations(sides, 2):
        kinds, name = (one[1], other[1]), f"{one} to {other}"
        if kinds in (("base", "slower"), ("same", "slower")):
            found = tally(counts, "30% slower", name, sides[one], sides[other])
            counts["30% slower"]["named"] += any("`smooth`" in reason for reason in found.reasons)
            print(f"{name}: {found.result}: {' '.join(found.reasons)}")
        elif "slower" not in kinds and kinds != ("hog", "hog"):
            kind = "identical, hog beside one side" if "hog" in kinds else "identical"
            tally(counts, kind, name, sides[one], sides[other])
    show(counts)


def faulty_jobs(folder):
    """A name, a script and the accepted causes, for each example or each folder with a job.py and a case.json."""
    if folder is None:
        names = {id.replace("-", "_"): id for id in FINDING_IDS}
        return [(name, EXAMPLES / f"{name}.py", [id]) for name, id in names.items()]
    labels = sorted(folder.glob("*/case.json"))
    jobs = [(label.parent.name, label.with_name("job.py"), json.loads(label.read_text())["causes"]) for label in labels]
    return [job for job in jobs if job[2]]


def faults(bench):
    counts, forward, jobs = {}, "fixed, then slower", faulty_jobs(bench.options.cases)
    runs = bench.record([(f"{name}.{v}", [script, v], False) for name, script, _ in jobs for v in ("fixed", "slow")])
    for name, _, causes in jobs:
        fixed, slow = [runs[f"{name}.fixed"]], [runs[f"{name}.slow"]]
        found = tally(counts, forward, name, fixed, slow)
        failed = {check.name for check in found.checks if check.result == "failed"}
        is_named = any(f"finding {cause}" in failed for cause in causes)
        counts[forward]["named"] += is_named
        if not is_named:
            print(f"{name}: {found.result}, without {causes[0]}", *found.reasons, sep="\n    ")
        tally(counts, "slow, then fixed", name, slow, fixed)
    show(counts)


def main():
    parts = {part.__name__: part for part in (identical, slower, faults)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--keep", type=Path, required=True, help="the folder for recordings")
    parser.add_argument("--cases", type=Path, help="labelled jobs for `faults`, in place of the examples")
    parser.add_argument("--trials", type=int, default=3, help="for `slower`")
    parser.add_argument("--python", default=sys.executable, help="the jobs' interpreter")
    parser.add_argument("--lock", type=Path, help="a file to lock while jobs run, on a machine that others use")
    options = parser.parse_args()
    parts[options.part](Bench(options))


if __name__ == "__main__":
    main()
