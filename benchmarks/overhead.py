"""What watching costs: each workload bare and under each tool, as ratios to the bare run beside it.

    uv run --with scalene,viztracer,bokeh python -m benchmarks.overhead             # whole runs, interleaved
    uv run python -m benchmarks.overhead --in-turns --tools diagnose,bare-again     # finer: see turns.py

A tool that is not installed is left out. "bare-again" shows the noise of the method. Run it on a quiet machine.
"""

import argparse
import contextlib
import importlib.util
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.turns import seconds_had, take_turns

WORKLOADS = ["cpu_pool", "tiny_tasks", "large_payloads", "locks", "dask_tiny_tasks", "dask_array", "tight_loop"]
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
    "bare-again": (None, [PYTHON, SCRIPT]),
}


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
    """What a tool does after the workload's end, such as writing its report, is neither timed nor waited for."""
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
    """The workload's seconds: infinity if it passed the limit, NaN if it failed."""
    with started(tool, arguments) as job:
        deadline = time.monotonic() + limit_s
        while not job.is_over():
            if time.monotonic() > deadline:
                return math.inf
            time.sleep(0.25)
        span = job.span()
    return span[1] - span[0] if span else math.nan


def ratio_in_turns(tool: str, arguments: list[str], bare_first: bool) -> tuple[float, float]:
    """The bare run's seconds, and the tool's ratio to them."""
    order = ["bare", tool] if bare_first else [tool, "bare"]
    with started(order[0], arguments) as first, started(order[1], arguments) as second:
        jobs = [first, second]
        turns = take_turns([[job.process.pid] for job in jobs], lambda side: jobs[side].is_over())
        seconds = {name: seconds_had(had, *job.span()) for name, job, had in zip(order, jobs, turns, strict=True)}
    return seconds["bare"], seconds[tool] / seconds["bare"]


def measure(workload: str, tools: list[str], options: argparse.Namespace) -> tuple[float, dict[str, list[float]]]:
    arguments, bare, ratios = [workload, str(options.scale)], [], defaultdict(list)
    for number in range(options.rounds):
        if options.in_turns:
            for tool in tools:
                seconds, ratio = ratio_in_turns(tool, arguments, bare_first=number % 2 == 0)
                bare.append(seconds)
                ratios[tool].append(ratio)
        else:
            bare.append(whole_run("bare", arguments, math.inf))
            # Reversing the order each round cancels a drift in the machine's speed.
            for tool in tools[:: -1 if number % 2 else 1]:
                ratios[tool].append(whole_run(tool, arguments, options.stop_at * bare[-1] + 1) / bare[-1])
    return statistics.median(bare), ratios


def summary(ratios: list[float], stop_at: float) -> str:
    if any(map(math.isnan, ratios)):
        return "failed"
    low, middle, high = (
        f"over {stop_at:g}" if math.isinf(ratio) else f"{ratio:.3f}"
        for ratio in (min(ratios), statistics.median(ratios), max(ratios))
    )
    return f"{middle} ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--tools", default=",".join(tool for tool in TOOLS if not tool.startswith("bare")))
    parser.add_argument("--in-turns", action="store_true", help="unfair to py-spy, which makes up for lost samples")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="of each workload's size")
    parser.add_argument("--stop-at", type=float, default=2.0, help="stop a whole run at this multiple of the bare time")
    options = parser.parse_args()
    tools = [
        tool for tool in options.tools.split(",") if not TOOLS[tool][0] or importlib.util.find_spec(TOOLS[tool][0])
    ]
    for workload in options.workloads:
        fitting = [tool for tool in tools if tool != "performance_report" or workload.startswith("dask")]
        bare_s, ratios = measure(workload, fitting, options)
        print(f"{workload}: bare {bare_s:.1f} s")
        for tool in fitting:
            print(f"  {tool:20} {summary(ratios[tool], options.stop_at)}", flush=True)


if __name__ == "__main__":
    main()
