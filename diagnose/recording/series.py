"""An amount over time."""

from typing import Annotated

from msgspec import Meta, Struct


class Series(Struct, omit_defaults=True):
    """The integral of something over each time bucket, from bucket `first` on.

    For a state that is seconds; for a level (memory, ready tasks) divide by `Run.bucket_s` to get its mean.
    """

    first: Annotated[int, Meta(ge=0)] = 0
    data: bytes = b""
    """Little-endian float32."""


OverTime = dict[str, Series]
"""When each total of a record grew, by the name of its field. An entry of a dict is named as "counters.spill_s"."""
