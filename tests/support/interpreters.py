"""The Pythons that are installed as python3.10 to python3.14, the tests' own first."""

import functools
import os
import shutil
import subprocess
import sys

import pytest


@functools.cache
def interpreters() -> list[str]:
    own = f"python3.{sys.version_info.minor}"
    names = (f"python3.{minor}" for minor in range(10, 15))
    found = [path for name in names if name != own and (path := shutil.which(name))]
    return [sys.executable] + [
        path for path in found if not subprocess.run([path, "-V"], capture_output=True).returncode
    ]


everywhere = pytest.mark.parametrize("python", interpreters(), ids=os.path.basename)
