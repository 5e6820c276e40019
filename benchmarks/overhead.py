"""What watching costs: each workload under each tool, as ratios to a bare run.

    uv run --with scalene,viztracer,bokeh python -m benchmarks.overhead           # CPU time, side by side
    uv run --with scalene,viztracer,bokeh python -m benchmarks.overhead --wall    # wall time, interleaved

Side by side, the bare job and the watched one run at the same moment, so both meet the same noise. That doubles the
wall time, and with it what a sampler spends per second: the ratios are upper bounds. When the first ends, another bare
job takes its place. A tool's fixed cost, taken from an empty job, is left out of the ratios. A tool that is not
installed is left out. `--tools bare` shows the noise of the method. It needs Linux.
"""

import argparse
import contextlib
import ctypes
import importlib.util
import math
import os
import re
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from pathlib import Path

WORKLOADS = [
    "cpu_pool",
    "crowded_pool",
    "tiny_tasks",
    "tiny_futures",
    "tiny_submits",
    "tiny_thread_futures",
    "tiny_thread_tasks",
    "tiny_items",
    "large_payloads",
    "locks",
    "dask_tiny_tasks",
    "dask_long_tasks",
    "dask_array",
    "tight_loop",
]
SCRIPT = str(Path(__file__).with_name("workloads.py"))
PY_SPY = [str(Path(sys.executable).with_name("py-spy")), "record", "--subprocesses", "-o", "profile.svg"]
PYTHON = sys.executable
TOOLS = {
    "bare": (None, [PYTHON, SCRIPT]),
    "diagnose": (None, [PYTHON, "-m", "diagnose", "run", SCRIPT]),
    "py-spy": (None, [*PY_SPY, "--", PYTHON, SCRIPT]),
    "py-spy-nonblocking": (None, [*PY_SPY, "--nonblocking", "--", PYTHON, SCRIPT]),
    "scalene": ("scalene", [PYTHON, "-m", "scalene", "run", SCRIPT, "---"]),
    "viztracer": ("viztracer", [PYTHON, "-m", "viztracer", "--quiet", "-o", "trace.json", SCRIPT]),
    "performance_report": ("bokeh", ["env", "PERFORMANCE_REPORT=report.html", PYTHON, SCRIPT]),
}
PR_SET_CHILD_SUBREAPER = 36


class Job:
    """A workload under a tool, in a process group of its own."""

    def __init__(self, process: subprocess.Popen[bytes], output: Path) -> None:
        self.process, self._output = process, output

    def span(self) -> tuple[float, float] | None:
        """When the workload began and ended, once it has."""
        found = re.search(r"^span (\S+) (\S+)\n", self._output.read_text(errors="replace"), re.MULTILINE)
        return (float(found[1]), float(found[2])) if found else None

    def is_over(self) -> bool:
        return self.span() is not None or self.process.poll() is not None


@contextlib.contextmanager
def started(tool: str, arguments: list[str]) -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "output").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        place = {"cwd": folder, "env": {**os.environ, "TMPDIR": folder}, "start_new_session": True}
        with subprocess.Popen([*TOOLS[tool][1], *arguments], **streams, **place) as process:
            try:
                yield Job(process, Path(output.name))
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def whole_run(tool: str, arguments: list[str], limit_s: float) -> float:
    """The workload's seconds, without the tool's report: infinity if it passed the limit, NaN if it failed."""
    with started(tool, arguments) as job:
        deadline = time.monotonic() + limit_s
        while not job.is_over():
            if time.monotonic() > deadline:
                return math.inf
            time.sleep(0.25)
        span = job.span()
    return span[1] - span[0] if span else math.nan


def cpu_seconds(tool: str, arguments: list[str], limit_s: float) -> float:
    """Of the command and all its descendants. It must be called in a new process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # So that orphans count too.
    with started(tool, arguments) as job:
        try:
            job.process.wait(limit_s)
        except subprocess.TimeoutExpired:
            return math.inf
        if not job.span():
            return math.nan
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def side_by_side(tool: str, arguments: list[str], limit_s: float) -> tuple[float, float]:
    with ProcessPoolExecutor(1) as first, ProcessPoolExecutor(1) as second:
        bare = first.submit(cpu_seconds, "bare", arguments, limit_s)
        watched = second.submit(cpu_seconds, tool, arguments, limit_s)
        wait([bare, watched], return_when=FIRST_COMPLETED)
        # Tiny tasks cost twice the CPU time beside an idle core, so the job that ends last must not be left alone.
        with started("bare", arguments):
            return bare.result(), watched.result()


def fixed_cpu_s(tool: str, limit_s: float) -> float:
    pairs = [side_by_side(tool, ["empty"], limit_s) for _ in range(5)]
    return statistics.median(watched - bare for bare, watched in pairs)


def wall_ratio(tool: str, arguments: list[str], limit_s: float, bare_first: bool) -> float:
    order = ["bare", tool] if bare_first else [tool, "bare"]
    first, second = (whole_run(name, arguments, limit_s) for name in order)
    return second / first if bare_first else first / second


def summary(ratios: list[float]) -> str:
    if any(map(math.isnan, ratios)):
        return "failed"
    if any(map(math.isinf, ratios)):
        return "over the limit"
    return f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"


def measure(tool: str, options: argparse.Namespace) -> None:
    fixed_s = 0.0 if options.wall else fixed_cpu_s(tool, options.limit)
    print(tool if options.wall else f"{tool}: {fixed_s:.2f} s fixed")
    for workload in options.workloads:
        if tool == "performance_report" and not workload.startswith("dask"):
            continue
        arguments, rounds = [workload, str(options.scale)], range(options.rounds)
        if options.wall:
            # Reversing the order each round cancels a drift in the machine's speed.
            ratios = [wall_ratio(tool, arguments, options.limit, number % 2 == 0) for number in rounds]
        else:
            pairs = [side_by_side(tool, arguments, options.limit) for _ in rounds]
            ratios = [(watched - fixed_s) / bare for bare, watched in pairs]
        print(f"  {workload:20} {summary(ratios)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--tools", default=",".join(tool for tool in TOOLS if tool != "bare"))
    parser.add_argument("--wall", action="store_true", help="compare wall times of whole runs, one after the other")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="of each workload's size")
    parser.add_argument("--limit", type=float, default=120.0, help="seconds after which a run is stopped")
    options = parser.parse_args()
    for tool in options.tools.split(","):
        package = TOOLS[tool][0]
        if not package or importlib.util.find_spec(package):
            measure(tool, options)


if __name__ == "__main__":
    main()
