from pathlib import Path

from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.findings.catalogue import FINDING_IDS
from diagnose.reports.terminal.explanations import manual_page
from tests.support.command import diagnose

ROOT = Path(__file__).parents[2]


def test_every_finding_has_an_entry_and_an_example():
    assert set(CATALOGUE) == set(FINDING_IDS)
    assert [entry.example for entry in CATALOGUE.values() if not (ROOT / entry.example).exists()] == []


def test_the_manual_is_up_to_date():
    assert (ROOT / "docs/findings.md").read_text(encoding="utf-8") == manual_page(), "run scripts/findings_page.py"


def test_the_list_names_every_finding(tmp_path):
    listed = diagnose(tmp_path, "explain").stdout

    assert [name for name in FINDING_IDS if name not in listed] == []


def test_one_finding_is_explained_with_fixes_for_each_engine(tmp_path):
    result = diagnose(tmp_path, "explain", "gil-contention")

    assert result.status == 0
    assert "ProcessPoolExecutor" in result.stdout
    assert "threads_per_worker=1" in result.stdout


def test_a_misspelt_finding_gets_the_nearest_name(tmp_path):
    result = diagnose(tmp_path, "explain", "stragler", env={"DIAGNOSE_DEBUG": ""})

    assert result.status == 2
    assert result.stderr == "diagnose: There is no finding called 'stragler'. Did you mean straggler?\n"
