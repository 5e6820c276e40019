"""Runs the jobs in examples/engines."""

from pathlib import Path

from tests.support.command import RECORDING, REPORT, diagnose

FOLDER = Path(__file__).parents[2] / "examples" / "engines"


def run_example(folder, name, *arguments, options=()):
    return diagnose(folder, "run", "--json", REPORT, "-o", RECORDING, *options, FOLDER / f"{name}.py", *arguments)


def assert_found_and_fixed(folder, name, verdict, advice, options=()):
    report = run_example(folder, name, options=options).json
    assert report["verdict"] == verdict
    finding = report["findings"][0]
    lines = (FOLDER / f"{name}.py").read_text().splitlines()
    assert lines[finding["location"]["line"] - 1].endswith("# culprit")
    assert advice in finding["advice"]
    assert run_example(folder, name, "fixed", options=options).json["verdict"] == "healthy"
