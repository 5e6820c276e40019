"""Edits as a patch for `git apply`."""

import difflib
import io
import os
from collections.abc import Mapping
from pathlib import Path


def base_folder(files: list[Path], here: Path) -> Path:
    """Where the patch applies: git takes no path that leads upwards."""
    if all(file.is_relative_to(here) for file in files):
        return here
    return Path(os.path.commonpath([file.parent for file in files]))


def unified_diff(originals: Mapping[Path, bytes], edited: Mapping[Path, bytes], base: Path) -> bytes:
    """In bytes, so that encodings and line endings stay. With no `diff --git` line, git applies it in a subfolder."""
    patch = []
    for file in sorted(edited):
        name = os.fsencode(file.relative_to(base).as_posix())
        if b" " in name:
            name += b"\t"  # Marks where the name ends.
        old, new = (io.BytesIO(version[file]).readlines() for version in (originals, edited))
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
            patch.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(patch)
