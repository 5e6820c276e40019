"""How diagnose's own time, memory and recording grow with a job's tasks, duration and workers.

    python benchmarks/scale.py [tasks] [processes] [short-lived] [duration] [workers] [large]

The first three run real jobs. The others feed made-up records to the same assembler, or load a made-up recording.
Times are CPU seconds of the diagnose process alone, so that a busy machine changes them little.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))

from diagnose.collectors.probe.machine import peak_rss_bytes

JOB = """
import multiprocessing, sys

def work(x):
    return sum(range(x))

if __name__ == "__main__":
    processes, tasks, size, each = map(int, sys.argv[1:])
    with multiprocessing.get_context("fork").Pool(processes, maxtasksperchild=each or None) as pool:
        for done in range(0, tasks, 5_000):
            pool.map(work, [size] * min(tasks - done, 5_000), chunksize=1)
"""
# Runs the real command, and tells its own cost apart from its children's.
MEASURED = """
import atexit, time
from diagnose.cli.main import main
from diagnose.collectors.probe.machine import peak_rss_bytes
atexit.register(lambda: print(time.process_time(), peak_rss_bytes()))
main()
"""


def measure(folder: Path, *arguments: object) -> str:
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    cpu_s, peak = map(float, done.stdout.split()[-2:])
    size = (folder / "run.diagnose").stat().st_size
    return f"diagnose {cpu_s:.1f} s, {peak / 1e6:.0f} MB; recording {size / 1e6:.2f} MB"


def real(folder: Path, processes: int, tasks: int, size: int = 1, each: int = 0) -> None:
    (folder / "job.py").write_text(JOB)
    cost = measure(folder, "run", "-o", "run.diagnose", "--json", "run.json", "job.py", processes, tasks, size, each)
    from diagnose.recording.storage.file import load

    run = load(folder / "run.diagnose").runs[0]
    largest = max(process.peak_rss_bytes or 0 for process in run.processes)
    counted = sum(group.count for group in run.groups)
    print(
        f"{tasks:,} tasks ({counted:,} counted) on {len(run.workers):,} workers in {run.job.wall_s:.1f} s: {cost}; "
        f"largest process of the job {largest / 1e6:.1f} MB; blind spots: {[gap.kind for gap in run.gaps]}"
    )


def made_up_stream(worker: int, seconds: int) -> "list[bytes]":
    """A pool worker's records: a window every 2 s, each with ten tasks, at changing stacks."""
    hello = {"pid": 100 + worker, "parent": 1, "host": "here", "python": "3.13.0", "time": 0, "clock": 0}
    role = {"role": "worker", "name": f"Worker-{worker}", "engine": "multiprocessing"}
    records = [{"kind": "hello", **hello}, {"kind": "role", **role}]
    stacks = {"frames": [["job.py", line, "work", True] for line in range(50)], "stacks": [[n] for n in range(50)]}
    for start in range(0, seconds, 2):
        thread = {
            "id": 1,
            "name": "MainThread",
            "role": "main",
            "engine": "multiprocessing",
            "run_queue": 0.01,
            "wall": [1.8, 0.1, 0.05, 0.05, 0, 0],
            "cpu": [1.7, 0, 0.05, 0.01, 0, 0],
            "samples": [[0, (start + n) % 50, "", "call", 0.17, 0.01] for n in range(10)],
            "groups": [["work", 10, 10, 1.8, 0.18, [[-2, 10]]]],
            "tasks": [["work", start + n / 5, start + n / 5 + 0.18, None] for n in range(10 if start < 1000 else 2)],
        }
        window = {"kind": "window", "start": start, "end": start + 2, "cpu": 1.8, "threads": [thread]}
        records.append({**window, **({} if start else stacks)})
    return [json.dumps(record).encode() for record in records]


def assemble(workers: int, seconds: int) -> None:
    from diagnose.analyzers.analyze import analyze
    from diagnose.collectors.assembly.assembler import Assembler
    from diagnose.recording.model import Host, Job

    assembler, cpu_s = Assembler(0.0), 0.0
    for worker in range(workers):
        lines, began = made_up_stream(worker, seconds), time.process_time()
        assembler.feed(str(worker), lines)
        cpu_s += time.process_time() - began
    began = time.process_time()
    diagnosis = analyze(assembler.build(Job(["job.py"], seconds), Host("here", workers), None))
    assert len(diagnosis.workers) == workers and not diagnosis.run.gaps
    print(
        f"{workers:,} workers for {seconds:,} s: reading {cpu_s:.1f} s, "
        f"building and analysis {time.process_time() - began:.1f} s, {(peak_rss_bytes() or 0) / 1e6:.0f} MB"
    )


def large(folder: Path, workers: int) -> None:
    from diagnose.recording.model import Recording
    from diagnose.recording.storage.file import save
    from tests.support.large_run import large_run

    save(Recording([large_run(workers, tasks=35_000, wall_s=8 * 3600)]), folder / "run.diagnose")
    print(f"{workers:,} workers for 8 hours, every state in every bucket: {measure(folder, 'report', 'run.diagnose')}")


CASES = {
    "tasks": lambda folder, times: real(folder, 2, 100_000 * times),
    "processes": lambda folder, times: real(folder, round(6.4 * times), 64 * times, size=2_000_000),
    "short-lived": lambda folder, times: real(folder, 2, 300 * times, each=1),
    "duration": lambda folder, times: assemble(4, 2_880 * times),
    "workers": lambda folder, times: assemble(100 * times, 120),
    "large": lambda folder, times: large(folder, 100 * times),
}


def main() -> None:
    if "SCALE_TIMES" in os.environ:
        with tempfile.TemporaryDirectory() as folder:
            CASES[sys.argv[1]](Path(folder), int(os.environ["SCALE_TIMES"]))
        return
    for case in sys.argv[1:] or CASES:
        if case not in CASES:
            sys.exit(f"The cases are: {', '.join(CASES)}.")
        print(case, flush=True)
        for times in ("1", "10"):  # Each in a process of its own, for its peak memory.
            subprocess.run([sys.executable, __file__, case], env={**os.environ, "SCALE_TIMES": times}, check=True)


if __name__ == "__main__":
    main()
