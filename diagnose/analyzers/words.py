"""Figures and names as people read them."""

from collections.abc import Iterable

ROUNDS_TO_ZERO = 0.005  # A smaller share is written as 0%.

MAIN_GUARD = '`if __name__ == "__main__":`'


def seconds(value: float) -> str:
    if value <= 0:
        return "0 s"
    if value < 0.001:
        return f"{value * 1e6:.0f} microseconds" if value >= 1.5e-6 else "1 microsecond"
    if value < 0.0995:
        return f"{value * 1e3:.{1 if value < 0.00995 else 0}f} ms"
    if value < 120:
        return f"{value:.{2 if value < 0.995 else 1}f} s"
    return f"{value / 60:.1f} min" if value < 7200 else f"{value / 3600:.1f} h"


def size(count: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale * 0.9995:
            return f"{count / scale:.{1 if count < 9.95 * scale else 0}f} {unit}"
    return f"{count:.0f} bytes"


def percent(share: float) -> str:
    return f"{share:.0%}"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """ "1 worker", "2,400 tasks", "1.5 cores"."""
    figure = f"{number:,.0f}" if number == int(number) or number >= 10 else f"{number:.1f}"
    return f"{figure} {noun if figure == '1' else plural or noun + 's'}"


def quoted_names(names: Iterable[str]) -> str:
    """Each marked as code, with "and" between them."""
    return " and ".join(f"`{name}`" for name in names)
