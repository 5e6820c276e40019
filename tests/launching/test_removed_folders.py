"""A job that removes the folder of an output does not cost the recording."""

import json
import shlex

from tests.support.command import diagnose, write_script

REMOVES = "import os, shutil; here = os.getcwd(); shutil.rmtree({})"


def test_lost_files_can_be_made_from_the_recording(tmp_path):
    (tmp_path / "out").mkdir()
    write_script(tmp_path, REMOVES.format("'out'"))
    result = diagnose(tmp_path, "run", "-o", "out/run.diagnose", "--json", "out/report.json", "job.py")
    assert result.status == 125
    assert result.stderr.count("its folder is gone") == 2 and "space" not in result.stderr
    assert "Recording, kept here instead: .diagnose/" in result.stderr
    advice = shlex.split(result.stderr.splitlines()[-1].partition(": diagnose ")[2])
    assert diagnose(tmp_path, *advice).status == 0
    assert json.loads((tmp_path / "FILE").read_text())["job"]["exit_code"] == 0


def test_the_recording_outlives_the_working_folder(tmp_path):
    write_script(tmp_path / "work", REMOVES.format("here"))
    result = diagnose(tmp_path / "work", "run", "job.py")
    label, _, path = result.stderr.splitlines()[-1].partition(": ")
    assert (result.status, label) == (0, "Recording")
    assert diagnose(tmp_path, "report", *shlex.split(path)).status == 0


def test_a_working_folder_that_was_made_anew_gets_the_files(tmp_path):
    write_script(tmp_path / "work", REMOVES.format("here") + "; os.mkdir(here)")
    result = diagnose(tmp_path / "work", "run", "-o", "run.diagnose", "--json", "report.json", "job.py")
    assert result.status == result.json["job"]["exit_code"] == result.run.job.exit_code == 0
