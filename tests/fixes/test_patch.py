"""A patch keeps the file's form, and git takes it."""

import subprocess

import pytest

from diagnose.fixes.patch import unified_diff
from tests.support.edits import edit_bytes

LOOP = "def main():\n    for step in range(3):  # é\n        with Pool(2) as p:  # here\n            p.map(f, x)\n"
HOISTED = "def main():\n    with Pool(2) as p:  # here\n        for step in range(3):  # é\n            p.map(f, x)\n"
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "latin-1": lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.jobs
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_git_applies_it_in_a_subfolder(tmp_path, form):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    script = tmp_path / "sub" / "my job.py"
    script.parent.mkdir()
    script.write_bytes(form(LOOP))
    [new] = edit_bytes(form(LOOP), "reuse-workers")
    patch = unified_diff({script: form(LOOP)}, {script: new}, script.parent)
    subprocess.run(["git", "apply"], input=patch, cwd=script.parent, check=True)
    assert script.read_bytes() == form(HOISTED)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_new_code_takes_on_the_form_of_the_file(form):
    source = "def main():\n    with Pool(2) as p:  # here é\n        return p.map(f, x)\n"
    [plain] = edit_bytes(source.encode(), "reuse-workers")
    assert edit_bytes(form(source), "reuse-workers") == [form(plain.decode())]
