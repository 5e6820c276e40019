"""The probe starts from its archive, whatever bytecode the installation has."""

import os
import shutil
import subprocess
import sys

import pytest

from diagnose.collectors.launch import probe_archive

SHOW = "import sys; print(sys._diagnose_probe.active, getattr(sys._diagnose_probe, 'edited', False))"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """An installation that was never compiled."""
    for name in ("boot", "probe"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(probe_archive._COLLECTORS / name, tmp_path / "installed" / name, ignore=ignored)
    monkeypatch.setattr(probe_archive, "_COLLECTORS", tmp_path / "installed")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    return tmp_path / "installed"


def run_from(spool):
    """What the job printed, and the modules that it had to compile."""
    spool.mkdir()
    probe_archive.pack(spool / "boot")
    env = {**os.environ, "PYTHONPATH": str(spool / "boot"), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", SHOW], env=env, text=True)
    return printed, {path.name.partition(".")[0] for path in (spool / "boot" / "probe").rglob("*.pyc")} - {"loader"}


def test_probe_is_compiled_once_and_not_by_each_job(installed, tmp_path):
    assert run_from(tmp_path / "spool") == ("True False\n", set())
    assert list((installed / "probe" / "__pycache__").glob("core.*.pyc"))


def test_without_bytecode_the_first_process_leaves_it_in_the_spool_for_the_others(installed, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    printed, compiled = run_from(tmp_path / "spool")
    assert printed == "True False\n"
    assert {"core", "sampler"} <= compiled
    assert not list(installed.rglob("*.pyc"))


def test_outdated_bytecode_is_not_run(installed, tmp_path):
    run_from(tmp_path / "first")
    with (installed / "probe" / "core.py").open("a") as module:
        module.write("RunningProbe.edited = True\n")
    assert run_from(tmp_path / "second") == ("True True\n", {"core"})
