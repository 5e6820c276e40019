"""The job cannot tell `diagnose run` from `python`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.command import DIAGNOSE, RECORDING, REPORT, diagnose, finish, run_script, started, write_script
from tests.support.interpreters import PYTHONS, each_version

LOOK_AROUND = """
    import sys
    modules = sorted(name for name in sys.modules if name.endswith("customize"))
    import json, os, signal
    print(json.dumps({
        "argv": sys.argv, "path": sys.path, "file": __file__, "name": __name__, "modules": modules,
        "stdin": sys.stdin.read(), "executable": sys.executable, "flags": str(sys.flags),
        "signals": [str(signal.getsignal(number)) for number in range(1, 32)],
        "blocked": sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
        "environment": sorted(set(os.environ) - {"PYTHONPATH", "DIAGNOSE_DEBUG"}),
    }))
    sys.exit(7)
"""


def bare(folder, *command, env=None, **how):
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, cwd=folder, input="typed", capture_output=True, text=True, env=environment, **how)


@pytest.mark.parametrize(
    ("ours", "pythons"),
    [
        (["job.py"], ["job.py"]),
        (["-m", "job"], ["-m", "job"]),
        (["--", sys.executable, "job.py"], ["job.py"]),
    ],
    ids=["script", "module", "command"],
)
def test_job_sees_what_it_sees_under_python(tmp_path, ours, pythons):
    write_script(tmp_path, LOOK_AROUND)
    arguments = ["--json", "x", "--", "-m", "", "--help", "two words"]
    result = diagnose(tmp_path, "run", *ours, *arguments, stdin="typed")
    assert json.loads(result.stdout) == json.loads(bare(tmp_path, sys.executable, *pythons, *arguments).stdout)
    assert result.status == 7


@each_version
def test_other_interpreter_is_probed(tmp_path, version):
    python = PYTHONS[version]
    result = run_script(tmp_path, "import sys; print('%d.%d' % sys.version_info[:2])", options=["--python", python])
    assert result.stdout == f"{version}\n"
    assert any(process.probed and process.python.startswith(version) for process in result.run.processes)


def test_ignored_signals_and_descriptors_are_inherited(tmp_path):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    source = """
        import os, signal, sys
        os.write(int(sys.argv[1]), f"{signal.getsignal(signal.SIGHUP)!r} {signal.getsignal(signal.SIGCHLD)!r}".encode())
        sys.exit(5)
    """
    write_script(tmp_path, source)
    with (tmp_path / "out").open("w") as out:
        fd = out.fileno()
        with started(tmp_path, "run", "job.py", fd, pass_fds=[fd], preexec_fn=as_under_nohup) as process:
            assert finish(process, tmp_path).status == 5
    assert (tmp_path / "out").read_text().count("SIG_IGN") == 2


@pytest.mark.parametrize(
    "source", ["import sys; 'diagnose' in sys.orig_argv or print('mine')", "import missing_module"]
)
def test_own_sitecustomize_runs_once_as_without_us(tmp_path, source):
    write_script(tmp_path, source, "site/sitecustomize.py")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    result = run_script(tmp_path, "import sys; print(sys.modules.get('sitecustomize'), sys.path)", env=env)
    expected = bare(tmp_path, sys.executable, "job.py", env=env)
    assert result.stdout == expected.stdout
    assert expected.stderr in result.stderr
    assert result.run.processes[0].probed


def test_children_that_ignore_the_environment_run_and_are_a_blind_spot(tmp_path):
    source = """
        import subprocess, sys
        work = "import time\\nwhile time.process_time() < 1.5: pass"
        children = [subprocess.Popen([sys.executable, flag, "-c", work]) for flag in ("-I", "-S", "-E")]
        print([child.wait() for child in children])
    """
    result = run_script(tmp_path, source)
    assert result.stdout == "[0, 0, 0]\n"
    assert sorted(process.probed for process in result.run.processes) == [False, False, False, True]
    assert any("-I" in spot for spot in result.json["blind_spots"])


def test_warnings_as_errors_find_nothing_of_ours(tmp_path):
    source = """
        import multiprocessing
        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    print(pool.map(abs, [-1, -2]))
                pool.join()
    """
    write_script(tmp_path, source)
    command = ["sh", "-c", '"$0" -W error -X dev job.py 2>&1', sys.executable]
    result = diagnose(tmp_path, "run", "--", *command)
    assert (result.status, result.stdout) == (0, "[1, 2]\n[1, 2]\n")


def test_command_with_no_python_is_seen_from_outside(tmp_path):
    result = diagnose(tmp_path, "run", "--json", REPORT, "-o", RECORDING, "--", "sh", "-c", "sleep 1; echo ok; exit 3")
    assert (result.status, result.stdout) == (3, "ok\n")
    assert (result.json["job"]["exit_code"], result.json["gate"], result.json["verdict"]) == (3, None, "inconclusive")
    assert len(result.run.processes) == 2


def test_only_the_innermost_diagnose_probes(tmp_path):
    write_script(tmp_path, "import sys, time; time.sleep(0.5); print([p for p in sys.path if 'diagnose-spool' in p])")
    outer = diagnose(tmp_path, "run", "-o", RECORDING, "--", *DIAGNOSE, "run", "-o", "inner", "job.py")
    assert (outer.status, outer.stdout) == (0, "[]\n")
    probed_by_outer = {process.pid for process in outer.run.processes if process.probed}
    (tmp_path / "inner").replace(outer.recording)
    (job,) = outer.run.processes
    assert job.probed
    assert job.pid not in probed_by_outer


def test_no_environment_value_or_secret_is_recorded(tmp_path):
    result = run_script(tmp_path, "import sys; print(sys.argv[2])", "--token", "hunter2", env={"MINE": "swordfish"})
    assert result.stdout == "hunter2\n"
    kept = repr(result.run) + result.stderr + json.dumps(result.json)
    assert "hunter2" not in kept
    assert "swordfish" not in kept


def test_job_that_writes_no_bytecode_gets_none_outside_the_spool(tmp_path):
    write_script(tmp_path, "", "helper.py")
    source = "import sys, helper; print(sys.dont_write_bytecode, sys._diagnose_probe.active)"
    assert run_script(tmp_path, source, env={"PYTHONDONTWRITEBYTECODE": "1"}).stdout == "True True\n"
    assert not (tmp_path / "__pycache__").exists()


def test_locale_that_python_sets_for_diagnose_does_not_reach_the_job(tmp_path, monkeypatch):
    for name in ("LANG", "LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    assert diagnose(tmp_path, "run", "--", "sh", "-c", "echo ${LC_CTYPE-unset}").stdout == "unset\n"
