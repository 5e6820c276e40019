"""Dask jobs that run anywhere. Each expects a `client` with two workers."""

import contextlib
import os
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

from tests.support.cluster import end
from tests.support.command import Result, run_script, write_script

PLACES = Path(os.environ.get("PLACES", ""))
PYTHON = PLACES / "cluster/bin/python"

_PRELUDE = """
import os, sys, time
from distributed import Client, wait

def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))  # hot
    return seconds

def until_done(seconds):
    print("running", flush=True)
    end = time.time() + float(os.environ.get("JOB_S", seconds))
    while time.time() < end:
        yield
"""
HEALTHY = """
for _ in until_done(5):
    client.gather(client.map(burn, [0.15] * 40, pure=False))
"""
HOTSPOT = """
first = sorted(client.nthreads())[0]
for _ in until_done(5):
    client.gather(client.map(burn, [0.1] * 30, pure=False, workers=[first]))  # culprit
"""


def source_of(*parts: str) -> str:
    return _PRELUDE + "".join(map(textwrap.dedent, parts))


def run(folder: Path, *parts: str, **how) -> Result:
    result = run_script(folder, source_of(*parts), options=["--python", PYTHON], **how)
    assert result.status == 0, result.stderr
    return result


@contextlib.contextmanager
def running(folder: Path, *parts: str) -> Iterator[str]:
    """The job goes on for as long as the block does. Gives the first line that it prints."""
    script = write_script(folder, source_of(*parts), "endless.py")
    environment = {**os.environ, "JOB_S": "170"}
    process = subprocess.Popen([PYTHON, script], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
    try:
        lines = []
        while (line := process.stdout.readline().strip()) != "running":
            assert line, "the job ended early"
            lines.append(line)
        yield "".join(lines[:1])
    finally:
        end(process)


def line_of(result: Result, mark: str) -> int:
    lines = (result.folder / "job.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def blames_the_hotspot(result: Result) -> bool:
    worst = result.json["findings"][0]
    return (worst["id"], worst["location"]["line"]) == ("single-worker-hotspot", line_of(result, "culprit"))
