"""Output files that are complete or untouched, and readable only by their owner."""

import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from diagnose.errors import DiagnoseError, NotDeliveredError

_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_stream(path: Path) -> bool:
    """A device, a pipe or an open descriptor: written to, never replaced."""
    if str(path) in ("/dev/stdout", "/dev/stderr") or str(path.parent) in _DESCRIPTOR_FOLDERS:
        return True
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


def check_writable(path: Path) -> None:
    """Fail now, and not after a long job, if `path` cannot be written."""
    try:
        if path.is_dir():
            raise DiagnoseError(f"Cannot write {path}: it is a folder. Name a file in it.")
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_stream(path):
            _new_file_beside(path).unlink()
    except FileNotFoundError:
        raise DiagnoseError(f"Cannot write {path}: its folder does not exist. Create the folder first.") from None
    except OSError as error:
        raise DiagnoseError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file to fill. It takes the place of `path`, or of what `path` links to, if the block succeeds."""
    draft = None
    try:
        stream = is_stream(path)
        draft = _new_file_beside(Path(tempfile.gettempdir(), "diagnose") if stream else path)
        yield draft
        if stream:
            with path.open("ab") as target:
                target.write(draft.read_bytes())
        else:
            draft.replace(os.path.realpath(path))
    except OSError as error:
        raise refused(path, error) from None
    finally:
        if draft is not None:
            with contextlib.suppress(OSError):
                draft.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def not_written(path: Path | str, reason: str) -> NotDeliveredError:
    return NotDeliveredError(f"Could not write {path}: {reason}. Free some space, or choose another place.")


def refused(path: Path | str, error: OSError) -> NotDeliveredError:
    """For a place that could be written when the command began."""
    reason = error.strerror or str(error)
    if error.errno in _NO_ROOM:
        return not_written(path, reason)
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return NotDeliveredError(
            f"Could not write {path}: its folder is gone. Choose one that the job does not remove."
        )
    return NotDeliveredError(f"Could not write {path}: {reason}. Choose another place.")


def _new_file_beside(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name[:40]}.", suffix=".tmp", dir=target.parent)
    os.close(descriptor)
    return Path(name)
