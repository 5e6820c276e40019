"""Imports NumPy for diagnose's own use. Its BLAS would start a thread for each core, and each spins for a while."""

import importlib
import os

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def import_numpy() -> None:
    """Call it before any import that needs NumPy. The limit is taken back, so that no job inherits it."""
    before = os.environ.get(_BLAS_THREADS)
    os.environ[_BLAS_THREADS] = "1"
    try:
        importlib.import_module("numpy")
    finally:
        if before is None:
            del os.environ[_BLAS_THREADS]
        else:
            os.environ[_BLAS_THREADS] = before
