"""Only profiles name engines, so an engine without one gets neutral words."""

import ast
import re
from pathlib import Path

import pytest

import diagnose
from diagnose.analyzers import engines
from diagnose.analyzers.analyze import analyze
from diagnose.recording.place import Place
from diagnose.recording.storage import file
from tests.support.stored import RECORDINGS

PACKAGE = Path(diagnose.__file__).parent
NAMES = [profile.name for profile in engines.all_profiles() if profile.name]
CALLS = [name for profile in engines.all_profiles() for name in profile.apis]
NAMED = re.compile(rf"(?i:\b({'|'.join(NAMES)})\b)|Pool\b|Executor\b|Cluster\(|Client\(|Parallel\(|\b(pool|client)\.\w")
# These calls have the names of a state and of a verb.
PLAIN_WORDS = {"compute", "send"}


def strings_in(path):
    """All but docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_no_string_outside_the_profiles_names_an_engine_or_one_of_its_calls():
    paths = [path for part in ("analyzers", "gate") for path in (PACKAGE / part).rglob("*.py")]
    naming = {
        path: [text for text in strings_in(path) if NAMED.search(text) or text in set(CALLS) - PLAIN_WORDS]
        for path in paths
    }

    assert {path.parent.name for path, texts in naming.items() if texts} == {"profiles", "forks"}


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_an_unknown_engine_gets_advice_that_names_no_other(recording):
    run = file.load(recording).runs[-1]
    for worker in run.workers:
        worker.engine = "unheard-of"
    for entry in run.submissions:
        entry.api = "unheard-of"

    diagnosis = analyze(run)

    advice = [finding.advice for finding in diagnosis.findings]
    assert [text for text in advice if not text or NAMED.search(text)] == []
    assert diagnosis.sizing is None or diagnosis.sizing.arguments == []


@pytest.mark.parametrize(
    ("path", "user", "expected"),
    [
        ("/usr/lib/python3/multiprocessing/pool.py", False, True),
        ("C:\\Python\\Lib\\concurrent\\futures\\thread.py", False, True),
        ("/venv/site-packages/tornado/ioloop.py", False, True),
        ("/venv/site-packages/numpy/linalg.py", False, False),
        ("/job/multiprocessing/mine.py", True, False),
    ],
)
def test_engine_code_is_what_any_profile_lists(path, user, expected):
    assert engines.is_engine_code(Place(path, 1, "f", user)) is expected
