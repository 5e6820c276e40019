from pathlib import Path

import pytest

from diagnose.errors import DiagnoseError
from diagnose.gate.rules import Acceptance
from diagnose.workflows.gating import config

FILE = """[tool.diagnose]
fail-on = ["straggler", "hang"]
min_efficiency = "80%"
max-wall = "2min"
max-memory = "2 GiB"
max-share = { serialize = 0.1, queue-wait = 0.5 }
baseline = 'ci\\baseline.diagnose'
accept = [{ finding = "io-bound", file = "fetch.py", reason = "The café's server is slow" }]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("content", [FILE, FILE.replace("\n", "\r\n"), FILE.partition("\n")[2].replace(" =", "\xa0=")])
def test_files_as_editors_save_them(tmp_path, encoding, content):
    (tmp_path / "gate.toml").write_bytes(content.encode(encoding))
    assert config.from_file(tmp_path / "gate.toml") == {
        "fail_on": ("straggler", "hang"),
        "min_efficiency": 0.8,
        "max_wall": 120,
        "max_memory": 2**31,
        "max_share": {"serialize": 0.1, "queue_wait": 0.5},
        "baseline": tmp_path / "ci/baseline.diagnose",
        "accept": (Acceptance("io-bound", "The café's server is slow", "fetch.py"),),
    }


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        ('fail-on = "stragler"', "Did you mean straggler?"),
        ('fail-on = "hang,GIL"', "Did you mean gil-contention?"),
        ("fail-on = true", "Choose from: starvation"),
        ('fail-on = ""', "Choose from: starvation"),
        ("min-eficiency = 0.8", "Did you mean min-efficiency?"),
        ("min-efficiency = 80", "Did you mean 0.8?"),
        ('min-efficiency = "0,8"', "as in 0.8"),
        ("min-efficiency = nan", "as in 0.8"),
        ("min-efficiency = true", "as in 0.8"),
        ("max-slowdown = 15", "Did you mean 0.15?"),
        ("max-wall = -1", "as in 90"),
        ("max-memory = 500", "Did you mean 500MB?"),
        ("max-share = 0.1", "as in serialize=0.1"),
        ("max-share = { serialise = 0.1 }", "Did you mean serialize?"),
        ('accept = [{ finding = "hang" }]', "a reason"),
        ('accept = [{ finding = "hang", reson = "x" }]', "Did you mean reason?"),
        ('accept = [{ finding = "hang", reason = "x", file = "a.py:3" }]', "line numbers move"),
        ("fail-on = any", "line 1"),
        ("[tool.diagnos]\nmax-wall = 1", "Did you mean [tool.diagnose]?"),
        ("[tool.ruff]", "no [tool.diagnose]"),
        ("", "no setting"),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(tmp_path, content, hint):
    (tmp_path / "gate.toml").write_text(content)
    with pytest.raises(DiagnoseError, match=r"gate\.toml") as raised:
        config.from_file(tmp_path / "gate.toml")
    assert hint in str(raised.value) and raised.value.status == 2


def test_flags_win():
    filed = config.from_table({"fail-on": "any", "max-wall": 9, "max-share": {"io": 0.1, "other": 0.2}}, "", Path())
    settings = config.merged(filed, config.from_flags({"fail_on": ["none"], "max_share": ["io=0.5"], "max_wall": None}))
    assert settings == {"fail_on": (), "max_wall": 9, "max_share": {"io": 0.5, "other": 0.2}, "accept": ()}


def test_the_nearest_pyproject_of_the_repository_counts(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.diagnose]\nmax-wall = 9")
    (tmp_path / "jobs").mkdir()
    (tmp_path / "other/.git").mkdir(parents=True)
    assert config.from_project(tmp_path / "jobs") == {"max_wall": 9}
    assert config.from_project(tmp_path / "other") == {}


def test_a_broken_pyproject_matters_only_if_it_has_our_table(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project\n")
    assert config.from_project(tmp_path) == {}
    (tmp_path / "pyproject.toml").write_text("[project\n[tool.diagnose]\n")
    with pytest.raises(DiagnoseError, match="not valid TOML"):
        config.from_project(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "header",
    [
        "[tool.diagnose-parallel]",
        "[tool.diagnose_parallel]",
        "[tool.DIAGNOSE]",
        "[Tool.diagnose]",
        "[tools.diagnose]",
        "[toll.diagnose]",
        "[diagnose]",
        '["tool.diagnose"]',
        "[tool-diagnose]",
        "[tool.daignose]",
        "[tool.diagnose-gate]",
        "[tool.diagnostics]",
        "[tool.poetry.diagnose]",
        "[tool.diagnose]\r\nmax-wall = 9\r\n[tools.diagnose]",
    ],
)
def test_a_table_that_was_meant_for_us_is_not_passed_over(tmp_path, header, encoding):
    (tmp_path / "pyproject.toml").write_bytes(f'{header}\r\nfail-on = "any"\r\n'.encode(encoding))
    with pytest.raises(DiagnoseError, match=r"Did you mean \[tool.diagnose\]"):
        config.from_project(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        '[tool.diagnostics]\nbaseline = "known.json"',
        '[tool.diagnoser]\ncolour = "red"',
        '[tool.uv.sources]\ndiagnose-parallel = { path = "tools/diagnose" }',
        '[tool.poetry.group.diagnose.dependencies]\ndiagnose-parallel = "*"',
        '[project.scripts]\ndiagnose = "app:main"',
        '[tool.other]\nfail-on = "error"',
        '[project\ndependencies = [\n"diagnose-parallel",\n]',
    ],
)
def test_other_tables_are_left_alone(tmp_path, content):
    (tmp_path / "pyproject.toml").write_text(content)
    assert config.from_project(tmp_path) == {}


@pytest.mark.parametrize("header", ["[diagnose]", "[tools.DIAGNOSE]"])
def test_a_near_miss_makes_a_broken_pyproject_matter(tmp_path, header):
    (tmp_path / "pyproject.toml").write_text(f"{header}\nfail-on = any\n")
    with pytest.raises(DiagnoseError, match="not valid TOML"):
        config.from_project(tmp_path)
