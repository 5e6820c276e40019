"""Hugging Face's `datasets`. Its pools are `multiprocess`'s, so only its own call needs a hook."""

from __future__ import annotations

from types import ModuleType

from ..context import Probe
from ._wrappers import submitting


def hook_dataset(probe: Probe, module: ModuleType) -> None:
    """`filter` goes through `map` too."""
    probe.patches.wrap(module.Dataset, "map", submitting(probe, "Dataset.map"))


HOOKS = {"datasets.arrow_dataset": hook_dataset}
