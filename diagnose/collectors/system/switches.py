"""Switches in the environment."""

import os

from diagnose.collectors.probe.machine import disabled as is_disabled

__all__ = ["is_debugging", "is_disabled"]


def is_debugging() -> bool:
    return bool(os.environ.get("DIAGNOSE_DEBUG"))
