"""What diagnose costs before any work is done: its own start, and the probe's in each process of a job.

uv run python -m benchmarks.start_up
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 15
DIAGNOSE = [str(Path(sys.executable).with_name("diagnose"))]
# Children with and without the probe take turns. Each runs long enough for samples and a record.
PARENT = """
import json, os, statistics, subprocess, sys, time

IMPORT = "import multiprocessing.pool, multiprocessing.queues, multiprocessing.popen_fork"
MEMORY = IMPORT + ", time; time.sleep(0.3); print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
sides = {"probed": os.environ, "bare": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}

def child(source, side):
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", source], env=sides[side])
    return time.perf_counter() - began, printed

def fork():
    began = time.perf_counter()
    process = multiprocessing.get_context("fork").Process(target=int)
    process.start()
    process.join()
    return time.perf_counter() - began

if sys.argv[1:]:
    import multiprocessing
    print(statistics.median(fork() for _ in range(20)))
else:
    FORKS = f"import sys; sys.argv.append('fork'); exec(open({__file__!r}).read())"
    print(json.dumps({
        "new interpreter, ms": [1e3 * (child(IMPORT, "probed")[0] - child(IMPORT, "bare")[0]) for _ in range(60)],
        "fork, ms": [1e3 * (float(child(FORKS, "probed")[1]) - float(child(FORKS, "bare")[1])) for _ in range(5)],
        "peak memory, MB": [(int(child(MEMORY, "probed")[1]) - int(child(MEMORY, "bare")[1])) / 1e3 for _ in range(3)],
    }))
"""


def seconds_of(command: list[str], folder: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - began


def show(name: str, figures: list[float]) -> None:
    print(f"{name:50} {statistics.median(figures):.2f} ({min(figures):.2f} to {max(figures):.2f})")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.py").touch()
        Path(folder, "parent.py").write_text(PARENT)
        for arguments in (["--help"], ["run", "empty.py"]):
            times = [seconds_of([*DIAGNOSE, *arguments], folder) for _ in range(ROUNDS)]
            show(f"diagnose {' '.join(arguments)}, s", times)
        printed = subprocess.run([*DIAGNOSE, "run", "parent.py"], cwd=folder, capture_output=True, check=True).stdout
        for name, figures in json.loads(printed).items():
            show(f"more for each process: {name}", figures)


if __name__ == "__main__":
    main()
