"""A line of code."""

from msgspec import Struct

NAMELESS_FILE = "<dynamic-code>"
"""What cloudpickle calls the file of a function that it sends by value."""


class Place(Struct, frozen=True, omit_defaults=True):
    file: str
    line: int
    function: str
    user: bool = False
    """In the job's own code, not in the standard library or an installed package."""
