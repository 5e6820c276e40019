"""What is said of a slip."""

from typing import NamedTuple

from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.series import Array


class Slip(NamedTuple):
    """In the order in which a finding's entry takes them."""

    lost: Array
    remedy: Remedy
    title: str
    evidence: list[str]
    advice: str
    minor: bool = False
