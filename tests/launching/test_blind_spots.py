"""What was not seen is told with its true cause."""

import shlex
import sys

import pytest

from tests.support.command import REPORT, diagnose, run_script, write_script

BRIEF_THREADS = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(abs, [1, 2]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("disabled", ["", "proc"])
def test_proc_is_blamed_only_if_it_could_not_be_read(tmp_path, disabled):
    spots = run_script(tmp_path, BRIEF_THREADS, env={"DIAGNOSE_DISABLE": disabled}).json["blind_spots"]
    assert any("/proc" in spot for spot in spots) == bool(disabled)


@pytest.mark.parametrize(
    ("before", "flags", "cause"),
    [
        ([], ["-I"], "-I makes"),
        ([], ["-W", "ignore::ImportWarning", "-uSXutf8"], "-S keeps"),
        (["env", "-i"], [], "was removed"),
        (["env", "PYTHONPATH=src"], [], "was replaced"),
    ],
)
def test_a_brief_python_without_the_probe_is_told_why(tmp_path, before, flags, cause):
    command = [*before, sys.executable, *flags, "-c", "pass", "-E"]
    (spot,) = diagnose(tmp_path, "run", "--json", REPORT, "--", *command).json["blind_spots"]
    assert cause in spot and "-E" not in spot


@pytest.mark.timing
def test_each_python_under_a_shell_is_told_its_own_cause(tmp_path):
    write_script(tmp_path, "import time\nwhile time.process_time() < 0.8: pass")
    write_script(tmp_path, "", "own/sitecustomize.py")
    starts = [
        "{} -BE",
        "env -i {}",
        "PYTHONPATH=src {}",
        "PYTHONPATH=own:$PYTHONPATH {}",
        "PYTHONPATH=src:$PYTHONPATH {}",
    ]
    script = "".join(f"{start.format(shlex.quote(sys.executable))} job.py & " for start in starts) + "wait"
    result = diagnose(tmp_path, "run", "--json", REPORT, "--", "sh", "-c", script)
    spots = [spot for spot in result.json["blind_spots"] if "1 Python process" in spot]
    assert len(spots) == 4
    for cause in ("-E makes", "was removed", "was replaced", "Another `sitecustomize`"):
        assert any(cause in spot for spot in spots), cause


@pytest.mark.timing
@pytest.mark.skipif(sys.platform != "linux", reason="needs posix_spawn")
def test_the_work_of_other_programs_is_not_put_down_to_libraries(tmp_path):
    source = """
        import os, sys

        command = [sys.executable, "-I", "-c", "import time\\nwhile time.process_time() < 2: pass"]
        for child in [os.posix_spawn(sys.executable, command, os.environ) for _ in range(2)]:
            os.waitpid(child, 0)
    """
    said = " ".join(run_script(tmp_path, source).stderr.split())
    assert "libraries" not in said and "programs that" in said


def test_a_comparison_says_which_side_lost_its_probe(tmp_path):
    python = f"{shlex.quote(sys.executable)} -c pass"
    result = diagnose(tmp_path, "compare", "--run", "--repeat", 1, f"env PYTHONPATH=src {python}", python)
    said = " ".join(result.stderr.split())
    assert "Not seen in the baseline" in said and "was replaced" in said and "Not seen in the candidate" not in said


def test_threads_that_end_before_a_sample_are_not_called_the_main_thread(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor

        for _ in range(5):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(abs, 1).result()
    """
    names = [worker["name"] for worker in run_script(tmp_path, source).json["workers"]]
    assert names
    assert "MainThread" not in names
