"""One module per finding, in a folder per family. Listing them imports none, since the command must start quickly."""

from pathlib import Path

MODULES = {
    path.stem.replace("_", "-"): f"{__name__}.{path.parent.name}.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("*/[a-z]*.py"))
    if path.parent.name != "pipelines"  # It finds the same causes in jobs of another shape, and has no id of its own.
}
FINDING_IDS = tuple(sorted(MODULES))
