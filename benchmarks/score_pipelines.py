"""Scores diagnose on jobs of several stages: is each planted fault named, at its line and in its stage?

    uv run --with xarray,zarr python benchmarks/score_pipelines.py

A job in pipelines/ takes `prepare`, `slow` or `fixed`. Its `FAULTS` are model-labelled. Each has the finding ids that
are fair, text of the line to edit (`|` parts alternatives), and text of its stage's line. Run it on a quiet machine.
"""

import argparse
import ast
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

PIPELINES = Path(__file__).parent / "pipelines"


def faults_of(script: Path) -> list[tuple[list[str], str, str]]:
    assignments = (node for node in ast.parse(script.read_text()).body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(node.value) for node in assignments if node.targets[0].id == "FAULTS")


def diagnose(script: Path, variant: str, python: str, folder: Path) -> dict:
    outputs = ["--json", f"{variant}.json", "-o", f"{variant}.diagnose"]
    command = [sys.executable, "-m", "diagnose", "run", *outputs, "--python", python, script, variant]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{script.name} {variant} ended with status {done.returncode}:\n{done.stderr}")
    return json.loads((folder / f"{variant}.json").read_text())


def is_at(script: Path, located: dict, texts: str) -> bool:
    place = located["location"]
    if not place or Path(place["file"]).name != script.name:
        return False
    line = script.read_text().splitlines()[place["line"] - 1]
    return any(text in line for text in texts.split("|"))


def judge(script: Path, slow: dict, fixed: dict) -> list[tuple[str, bool]]:
    checks = []
    alarms = [finding for finding in slow["findings"] if finding["severity"] != "note"]
    faults = faults_of(script)
    for causes, culprit, stage_line in faults:
        named = [finding for finding in alarms if finding["id"] in causes]
        stages = [stage for stage in slow["stages"] if is_at(script, stage, stage_line)]
        checks.append(("fault named", bool(named)))
        checks.append(("line right", any(is_at(script, finding, culprit) for finding in named)))
        checks.append(("stage right", any(stage["verdict"] in causes for stage in stages)))
    planted = {cause for causes, _, _ in faults for cause in causes}
    checks.append(("no other alarm", all(finding["id"] in planted for finding in alarms)))
    checks.append(("fixed is healthy", fixed["verdict"] == "healthy"))
    return checks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--python", default=sys.executable, help="the interpreter for the jobs")
    parser.add_argument("--keep", type=Path, help="a folder for the data and the recordings")
    arguments = parser.parse_args()
    results = defaultdict(list)
    for script in sorted(PIPELINES.resolve().glob("*.py")):
        if arguments.names and script.stem not in arguments.names:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)) / script.stem
            if not folder.exists():
                folder.mkdir(parents=True)
                subprocess.run([arguments.python, script, "prepare"], cwd=folder, check=True)
            slow, fixed = (diagnose(script, variant, arguments.python, folder) for variant in ("slow", "fixed"))
        checks = judge(script, slow, fixed)
        for name, held in checks:
            results[name].append(held)
        times = f"{slow['job']['wall_s']:.1f} s -> {fixed['job']['wall_s']:.1f} s"
        print(
            f"{script.stem:18} {times:18}", "; ".join(f"FAILS {name}" for name, held in checks if not held), flush=True
        )
    print(", ".join(f"{name} {sum(held)}/{len(held)}" for name, held in results.items()))


if __name__ == "__main__":
    main()
