"""Turns every way in which a job names its project into a name of the copy."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from diagnose.collectors.trials.project import Project

_NAME_ENDS = r"(?![\w.+@~-])"
_IMPORT_ROOTS = """
import importlib.util, json, os, sys
del sys.path[0]
found = list(sys.path)
for name in json.load(sys.stdin):
    spec = name not in sys.modules and importlib.util.find_spec(name)
    if spec and spec.origin:
        folder = os.path.dirname(spec.origin)
        found.append(os.path.dirname(folder) if spec.submodule_search_locations else folder)
print("", json.dumps(found), sep="\\n")
"""


class Relocation:
    """The copy of /a/b is at TREE/a/b, so that no number of `..` in a sensible path leads out of it."""

    def __init__(self, project: Project, tree: Path) -> None:
        self._project, self._tree = project, tree
        self._spellings = _spellings(project)
        names = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        not_copied = "".join(f"(?!{re.escape(str(path))}{_NAME_ENDS})" for path in _environments(project))
        self._pattern = re.compile(rf"(?<![\w.~-]){not_copied}(?:{names}){_NAME_ENDS}")

    def to_copy(self, path: Path) -> Path:
        return self._tree / path.relative_to(path.anchor)

    def to_original(self, path: Path) -> Path | None:
        if not path.is_relative_to(self._tree):
            return None
        return Path(self._project.roots[0].anchor) / path.relative_to(self._tree)

    def in_text(self, text: str) -> str:
        return self._pattern.sub(lambda found: str(self.to_copy(self._spellings[found[0]])), text)

    def in_bytes(self, content: bytes) -> bytes:
        return os.fsencode(self.in_text(os.fsdecode(content)))

    def out_of_text(self, text: str) -> str:
        return text.replace(str(self._tree), "")

    def environment(self, inherited: Mapping[str, str], python: str) -> dict[str, str]:
        environment = {name: value if name == "HOME" else self.in_text(value) for name, value in inherited.items()}
        given = [entry for entry in inherited.get("PYTHONPATH", "").split(os.pathsep) if entry]
        folders = [os.path.realpath(entry) for entry in given]
        # An editable install would import the original.
        installed = [os.path.realpath(entry) for entry in self._import_roots(python)]
        folders += [folder for folder in installed if Path(folder) in self._project.entries]
        if folders:
            environment["PYTHONPATH"] = os.pathsep.join(map(self.in_text, dict.fromkeys(folders)))
        return environment

    def _import_roots(self, python: str) -> list[str]:
        """Asks the job's interpreter where it would find the project's modules. That imports none of them."""
        modules = [path for path in self._project.entries if path.suffix == ".py"]
        names = {path.parent.name if path.stem == "__init__" else path.stem for path in modules}
        question = json.dumps([name for name in names if name.isidentifier()])
        answer = subprocess.run([python, "-Bc", _IMPORT_ROOTS], input=question, capture_output=True, text=True)
        if answer.returncode or not answer.stdout:
            return []  # The job's first run will show what is wrong with this interpreter.
        roots: list[str] = json.loads(answer.stdout.splitlines()[-1])
        return roots


def _spellings(project: Project) -> dict[str, Path]:
    spellings = {str(root): root for root in project.roots}
    for root in project.roots:
        if Path.home() in root.parents:
            spellings[str("~" / root.relative_to(Path.home()))] = root
    shell_folder = os.environ.get("PWD", "")
    if Path(shell_folder).is_absolute() and Path(shell_folder).resolve() == Path.cwd():
        spellings[shell_folder] = Path.cwd()  # The way there may lead through a link.
    return spellings


def _environments(project: Project) -> list[Path]:
    """What is not copied is used where it is. No job names its caches of bytecode, and there may be thousands."""
    return [path for path in project.left_out if path.name != "__pycache__"]
