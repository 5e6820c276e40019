"""import-linter holds the layers; this holds the size of a folder."""

from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "diagnose"
MOST_MODULES = 12
# These may shrink, but not grow.
LARGER = {"gate": 13, "collectors/dask_cluster": 13}


def test_no_folder_has_more_modules_than_a_newcomer_can_take_in():
    modules = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    counts = Counter(path.parent.as_posix() for path in modules)
    assert counts["cli/commands"] > 0
    assert {folder: count for folder, count in counts.items() if count > LARGER.get(folder, MOST_MODULES)} == {}
