import ast

import pytest

from diagnose.collectors.assembly.sources import Sources
from diagnose.collectors.excerpts import excerpt, selection
from diagnose.recording.place import Place

SCRIPT = """\
import os
import numpy as np
SIZE = 10
ROWS = SIZE * 2
UNUSED = "private"

@decorated
def unrelated():
    return "private"

class Model:
    def __init__(self):
        self.weights = np.ones(ROWS)

    def other(self):
        return "private"

    def fit(self):
        for step in range(3):  # private
            total = sum(
                self.weights,
            )
"""


def cut(text, *lines):
    return excerpt(text, ast.parse(text), lines)


def test_excerpt_keeps_the_function_and_what_it_names_at_their_lines():
    kept = cut(SCRIPT, 20).splitlines()
    same = [number for number, line in enumerate(kept, 1) if line and line == SCRIPT.splitlines()[number - 1]]
    assert same == [2, 3, 4, 11, 12, 13, 18, 20, 21, 22]
    assert "private" not in "".join(kept)


@pytest.mark.parametrize(
    "code",
    [
        'password = (\n    "hunter2"\n)',
        'PRIVATE_KEY = """\nhunter2\n"""',
        'get("é", auth=("ada", "hunter2"))',
        'def f(user, token="hunter2", *, secret=b"hunter2"): pass',
        'os.environ["HF_TOKEN"] = os.environ.get("X", "hunter2")',
        'options = {\n    "secret":\n        "hunter2"}',
        "url = f\"https://h/x?token=hunter2&n={get('a')}\"",
        'connect("postgres://ada:hunter2@db/x")',
        'KEY = "hunter2a8f3b9c0d1e2f3a4b5c6"',
        'user, password = "ada", "hunter2"',
        'x = "é"  # hunter2',
    ],
)
def test_secret_is_masked_and_the_code_still_parses(code):
    kept = cut(code + "\nlast()\n", *range(1, 9))
    assert "hunter2" not in kept
    assert ast.parse(kept).body[-1].lineno == code.count("\n") + 2


def test_long_function_is_cut_down_to_the_cited_statement_and_its_loop():
    filler = "".join(f"    other_{number} = {number}\n" for number in range(2000))
    kept = cut(f"def main():\n    size = 3\n{filler}    while True:\n        run(size)\n", 2004)
    assert [line.strip() for line in kept.splitlines() if "..." not in line] == [
        "def main():",
        "size = 3",
        "while True:",
        "run(size)",
    ]


def test_coroutines_are_followed_to_any_depth_and_plain_functions_are_not():
    code = "def parse(): pass\nasync def get(): parse()\nasync def main(): await get()\nrun(main())\n"
    assert cut(code, 4).splitlines() == ["...", *code.splitlines()[1:]]


def test_table_of_data_is_left_out():
    assert cut(f"TABLE = {list(range(2000))}\nrun(TABLE)\n", 2) == "...\nrun(TABLE)"


def test_file_is_bounded():
    lines = [f"value_{number} = compute({'1, ' * 100})" for number in range(500)]
    assert 0 < len(cut("\n".join(lines), *range(500))) < 1.1 * selection.MAX_FILE_CHARACTERS


def test_only_readable_files_of_the_user_have_excerpts(tmp_path):
    for name, code in {"job": "run()", "library": "run()", "broken": "run("}.items():
        (tmp_path / name).write_text(code)
    places = [Place(str(file), 1, "f", user=file.name != "library") for file in tmp_path.iterdir()]
    assert Sources().excerpts(places) == {str(tmp_path / "job"): "run()"}
