"""Hands over what was proved: as a patch, and on request in the user's source."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from diagnose.errors import NotDeliveredError
from diagnose.fixes import patch
from diagnose.fixes.outcome import Outcome
from diagnose.recording.storage import atomic


def write_patch(outcome: Outcome, originals: Mapping[Path, bytes], target: Path) -> None:
    base = patch.base_folder(list(outcome.edited), Path.cwd())
    outcome.patch = patch.unified_diff(originals, outcome.edited, base)
    atomic.write_bytes(target, outcome.patch)
    outcome.patch_file = str(target)
    if base == Path.cwd():
        outcome.apply_command = shlex.join(["git", "apply", str(target)])
    else:
        outcome.apply_command = shlex.join(["git", "-C", os.path.relpath(base), "apply", str(target.absolute())])


def apply(outcome: Outcome, originals: Mapping[Path, bytes]) -> None:
    """All files or none."""
    for path in outcome.edited:
        if not os.access(path, os.R_OK | os.W_OK):
            raise NotDeliveredError(f"Nothing was applied: {os.path.relpath(path)} is gone or cannot be written.")
        if path.read_bytes() != originals[path]:
            raise NotDeliveredError(
                f"Nothing was applied: {os.path.relpath(path)} has changed since it was copied. "
                "Look at the patch, or run diagnose fix again."
            )
    for path, content in outcome.edited.items():
        with atomic.replacing(path) as draft:
            draft.write_bytes(content)
            draft.chmod(path.stat().st_mode)
    outcome.applied = True
