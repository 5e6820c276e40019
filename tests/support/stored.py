"""Real recordings in format 1, each beside its whole JSON report."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "stored" / "recordings"
RECORDINGS = sorted(FOLDER.glob("*.diagnose"))
BASELINE = FOLDER / "baseline" / "thinned.diagnose"
"""Two runs of `starvation.py fixed`, as --save-baseline wrote them."""
CANDIDATES = ("starvation", "starvation_fixed")


def expected(path: Path) -> object:
    """Reports round to a microsecond, and another CPU may round the other way."""
    return json.loads(path.read_text(), parse_float=lambda digits: pytest.approx(float(digits), abs=2e-6))
