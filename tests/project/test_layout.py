"""import-linter holds the layers; this holds the size of a folder, and where the probe imports."""

import ast
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "diagnose"
MOST_MODULES = 12
# These may shrink, but not grow.
LARGER = {"collectors/dask_cluster": 13}


def test_no_folder_has_more_modules_than_a_newcomer_can_take_in():
    modules = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    counts = Counter(path.parent.as_posix() for path in modules)
    assert counts["cli/commands"] > 0
    assert {folder: count for folder, count in counts.items() if count > LARGER.get(folder, MOST_MODULES)} == {}


def test_the_probe_loads_no_module_of_its_own_while_the_job_runs():
    """An import runs the job's `__import__` and builtins, and makes enough objects to set off its finalizers."""
    trees = {path: ast.parse(path.read_text(encoding="utf-8")) for path in (PACKAGE / "collectors/probe").rglob("*.py")}
    functions = [
        (path, node) for path, tree in trees.items() for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)
    ]
    late = [path for path, function in functions for node in ast.walk(function) if getattr(node, "level", 0)]
    assert functions
    assert late == []
