"""One module per finding, in a folder per family. Listing them imports none, since the command must start quickly."""

from pathlib import Path

MODULES = {
    path.stem.replace("_", "-"): f"{__name__}.{path.parent.name}.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("*/[a-z]*.py"))
}
FINDING_IDS = tuple(sorted(MODULES))
