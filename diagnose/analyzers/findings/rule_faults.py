"""A rule or another step that fails on an odd recording becomes a blind spot, and the rest of the report comes."""

import contextlib
from collections.abc import Iterator


class RuleFaults:
    def __init__(self, is_strict: bool) -> None:
        """`is_strict` lets every error through, for tests and bug reports."""
        self._is_strict = is_strict
        self._texts: dict[str, str] = {}

    @property
    def blind_spots(self) -> list[str]:
        return list(self._texts.values())

    @contextlib.contextmanager
    def caught(self, subject: str) -> Iterator[None]:
        """`subject` is what the report lacks if the block fails."""
        try:
            yield
        except Exception as error:
            if self._is_strict:
                raise
            cause = f"{type(error).__name__}: {error}"
            text = f"{subject}, since diagnose failed at that ({cause}). DIAGNOSE_DEBUG=1 shows where."
            self._texts.setdefault(subject, text)
