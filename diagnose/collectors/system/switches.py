"""Switches in the environment."""

import os
from typing import Literal


def is_disabled(source: Literal["proc", "py-spy", "status-line", "github"]) -> bool:
    """`DIAGNOSE_DISABLE=proc,py-spy` leaves only what macOS and strict containers allow."""
    return source in os.environ.get("DIAGNOSE_DISABLE", "").replace(",", " ").split()


def is_debugging() -> bool:
    return bool(os.environ.get("DIAGNOSE_DEBUG"))
