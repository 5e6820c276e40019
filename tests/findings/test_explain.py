from pathlib import Path

import numpy as np
import pytest

from diagnose.analyzers.engines import all_profiles
from diagnose.analyzers.findings import FINDING_IDS
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.reports.terminal.explanations import manual_page
from tests.support.command import diagnose

ROOT = Path(__file__).parents[2]


def test_every_finding_has_an_entry_and_an_example():
    assert tuple(sorted(CATALOGUE)) == FINDING_IDS
    assert [entry.example for entry in CATALOGUE.values() if not (ROOT / entry.example).exists()] == []


def test_entries_and_profiles_refer_only_to_findings_that_exist():
    effects = {effect for entry in CATALOGUE.values() for effect in entry.effects}
    fixed = {name for profile in all_profiles() for name in profile.usual_fixes}

    assert effects | fixed <= set(FINDING_IDS)


def test_no_module_outside_the_findings_and_profiles_names_a_finding():
    package = ROOT / "diagnose"
    modules = [path for folder in ("analyzers", "gate", "reports") for path in (package / folder).rglob("*.py")]
    others = [path for path in modules if not {"findings", "profiles"} & {*path.relative_to(package).parent.parts}]
    texts = {path.relative_to(package): path.read_text(encoding="utf-8") for path in others}

    assert texts
    assert [(path, name) for path, text in texts.items() for name in FINDING_IDS if f'"{name}"' in text] == []


def test_the_fix_for_subnormals_keeps_negative_values():
    values = np.array([-3.0, -1e-320, 1e-320, 2.0])

    exec(CATALOGUE["subnormal-slowdown"].fix.split("`")[1], {"x": values})

    assert values.tolist() == [-3.0, 0.0, 0.0, 2.0]


def test_the_manual_is_up_to_date():
    assert (ROOT / "docs/findings.md").read_text(encoding="utf-8") == manual_page(), "run scripts/findings_page.py"


@pytest.mark.jobs
def test_the_list_names_every_finding(tmp_path):
    listed = diagnose(tmp_path, "explain").stdout

    assert [name for name in FINDING_IDS if name not in listed] == []


@pytest.mark.jobs
def test_one_finding_is_explained_with_fixes_for_each_engine(tmp_path):
    result = diagnose(tmp_path, "explain", "gil-contention")

    assert result.status == 0
    assert "ProcessPoolExecutor" in result.stdout
    assert "threads_per_worker=1" in result.stdout


@pytest.mark.jobs
def test_a_misspelt_finding_gets_the_nearest_name(tmp_path):
    result = diagnose(tmp_path, "explain", "stragler", env={"DIAGNOSE_DEBUG": ""})

    assert result.status == 2
    assert result.stderr == "diagnose: There is no finding called 'stragler'. Did you mean straggler?\n"
