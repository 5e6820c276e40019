"""Writes the reports that tests/stored expects. Read their diff before you commit it."""

import subprocess
import sys

import diagnose
from tests.support.stored import BASELINE, CANDIDATES, FOLDER, RECORDINGS

for recording in RECORDINGS:
    recording.with_suffix(".json").write_text(diagnose.load(recording).to_json())
for name in CANDIDATES:
    compare = ["compare", BASELINE, FOLDER / f"{name}.diagnose", "--json", BASELINE.with_name(f"{name}.json")]
    subprocess.run([sys.executable, "-m", "diagnose", *compare], stdout=subprocess.DEVNULL, check=False)
