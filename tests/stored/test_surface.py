"""All that the release offered still works: `surface.json` was taken from it. Additions need no change here."""

import importlib
import json
import shlex
import shutil
from pathlib import Path

import msgspec
import pytest

from diagnose.workflows.gating import config
from tests.support import stored, surface
from tests.support.command import diagnose

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_arguments_and_flags(name):
    released, today = RELEASED["commands"][name], surface.commands()[name]
    assert today["arguments"] == released["arguments"]
    assert {flag: today["flags"].get(flag) for flag in released["flags"]} == released["flags"]
    assert "required" not in today["flags"].values()


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_function_keeps_its_parameters_and_new_ones_have_defaults(name):
    released, today = RELEASED["signatures"][name], surface.signatures()[name]
    assert today[: len(released)] == released
    assert [added for added in today[len(released) :] if "=" not in added] == []


def test_every_public_name_is_still_there():
    assert set(RELEASED["names"]) - set(surface.names()) == set()


def test_every_config_key_keeps_its_meaning():
    settings = config.from_table(RELEASED["config"]["given"], "released", Path())
    assert json.loads(msgspec.json.encode(settings, enc_hook=str)) == RELEASED["config"]["read"]


def test_a_gate_accepts_every_finding_id():
    assert config.from_flags({"fail_on": RELEASED["findings"]}) == {"fail_on": tuple(RELEASED["findings"])}


def test_the_entry_points_of_an_earlier_install_still_resolve():
    assert callable(importlib.import_module("diagnose.cli.main").main)
    plugin = importlib.import_module("diagnose.pytest_plugin")
    assert {"pytest_addoption", "pytest_configure", "pytest_runtest_setup"} <= set(vars(plugin))


@pytest.mark.jobs
@pytest.mark.parametrize(("arguments", "status"), RELEASED["statuses"].items())
def test_an_exit_status_keeps_its_meaning(tmp_path, arguments, status):
    (tmp_path / "out").mkdir()
    for name in ("healthy", "communication_overhead"):
        shutil.copy(stored.FOLDER / f"{name}.diagnose", tmp_path)
    result = diagnose(tmp_path, *shlex.split(arguments))
    assert result.status == status, result.stderr
