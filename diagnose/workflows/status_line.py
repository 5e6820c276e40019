"""A status line on the terminal's last row, which a scroll region keeps apart from the job's output."""

import contextlib
import os
import sys
from collections.abc import Callable

from diagnose.collectors.system.switches import is_disabled

_STDERR = 2
_SAVE, _RESTORE = "\x1b7", "\x1b8"
_WHOLE_SCREEN = "\x1b[r"
_GIVE_BACK = f"{_SAVE}{_WHOLE_SCREEN}{_RESTORE}"
# Down and up again: this scrolls only if the cursor is on the last row, and keeps its column.
_MAKE_ROOM = "\x1bD\x1b[A"
_CLEAR_BELOW = f"{_SAVE}\x1b[E\x1b[J{_RESTORE}"
_FEWEST_ROWS = 5


class StatusLine:
    def __init__(self, set_terminal_reset: Callable[[str], None]) -> None:
        """`set_terminal_reset` is told what must be written to the terminal should we be killed."""
        self._set_terminal_reset = set_terminal_reset
        self._size: os.terminal_size | None = None

    @staticmethod
    def is_possible() -> bool:
        is_capable = sys.platform != "win32" and os.environ.get("TERM", "dumb") != "dumb"
        return is_capable and os.isatty(_STDERR) and not is_disabled("status-line")

    def show(self, text: str) -> None:
        size = _free_terminal()
        if size != self._size:
            self.hide()
        if size is None:
            return
        reserve = ""
        if self._size is None:
            self._size = size
            self._set_terminal_reset(_GIVE_BACK)
            reserve = f"{_MAKE_ROOM}{_SAVE}\x1b[1;{size.lines - 1}r{_RESTORE}"
        _write(f"{reserve}{_SAVE}\x1b[{size.lines};1H\x1b[0m\x1b[2K\x1b[2m{text[: size.columns - 1]}{_RESTORE}")

    def hide(self) -> None:
        size, self._size = self._size, None
        if size is None:
            return
        if _terminal_size() == size:
            _write(f"{_SAVE}{_WHOLE_SCREEN}\x1b[{size.lines};1H\x1b[0m\x1b[2K{_RESTORE}")
        else:  # A resize has moved our row to somewhere below the cursor.
            _write(_GIVE_BACK + _MAKE_ROOM + _CLEAR_BELOW)
        self._set_terminal_reset("")


def _terminal_size() -> os.terminal_size | None:
    try:
        return os.get_terminal_size(_STDERR)
    except OSError:
        return None


def _free_terminal() -> os.terminal_size | None:
    """None in the background, and while an editor, a pager or a debugger's prompt has the terminal."""
    import termios

    with contextlib.suppress(OSError, termios.error):
        if os.tcgetpgrp(_STDERR) == os.getpgrp() and termios.tcgetattr(_STDERR)[3] & termios.ICANON:
            size = _terminal_size()
            return size if size and size.lines >= _FEWEST_ROWS and size.columns else None
    return None


def _write(text: str) -> None:
    # In one call, so that the job's output cannot land in the middle of it.
    with contextlib.suppress(OSError):
        os.write(_STDERR, text.encode("ascii", "replace"))
