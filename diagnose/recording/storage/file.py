"""The recording's file: SQLite, with each run as compressed JSON. Opening a stranger's file runs no code."""

import contextlib
import json
import os
import sqlite3
import stat
import struct
import zlib
from pathlib import Path

import msgspec

from diagnose.errors import DiagnoseError, NotDeliveredError
from diagnose.recording.model import Recording, Run
from diagnose.recording.storage import atomic, shrinking
from diagnose.recording.storage.newer import with_known_names
from diagnose.recording.storage.validation import validate

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"diag", "big")
MAX_BYTES = 512_000_000
"""Of the file, and of all its runs once decompressed."""

_MAGIC = b"SQLite format 3\0"
_HEADER = struct.Struct(">16s44xI4xI")
_SCHEMA = (
    "CREATE TABLE recording (made_by TEXT, in_progress INTEGER, runs INTEGER)",
    "CREATE TABLE runs (position INTEGER PRIMARY KEY, data BLOB)",
)
_DAMAGE = (sqlite3.Error, zlib.error, struct.error, msgspec.MsgspecError)
_BAD_VALUES = (ValueError, TypeError, IndexError, OverflowError, RecursionError)


class _TooLargeError(Exception):
    pass


def save(recording: Recording, path: Path | str) -> None:
    """A recording that `load` would refuse as too large is thinned. `recording` itself is left as it is."""
    texts = _within_limit([_encode(run) for run in recording.runs], path)
    rows = [(position, zlib.compress(text, 3)) for position, text in enumerate(texts)]
    try:
        with atomic.replacing(Path(path)) as draft, contextlib.closing(sqlite3.connect(draft)) as database:
            # The draft is renamed only when complete, so it needs no journal.
            database.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {';'.join(_SCHEMA)}"
            )
            database.execute(
                "INSERT INTO recording VALUES (?, ?, ?)", (recording.made_by, recording.in_progress, len(rows))
            )
            database.executemany("INSERT INTO runs VALUES (?, ?)", rows)
            database.commit()
    except sqlite3.Error as error:
        raise atomic.not_written(path, str(error)) from None


def load(path: Path | str) -> Recording:
    path = Path(path)
    _check_header(path)
    try:
        return _read(path)
    except (_TooLargeError, MemoryError):
        raise _too_large(path) from None
    except _DAMAGE + _BAD_VALUES as error:
        raise _damaged(path, str(error)) from None


def _within_limit(texts: list[bytes], path: Path | str) -> list[bytes]:
    """The file is far smaller than its texts, so only they need to be measured."""

    def fits() -> bool:
        return sum(map(len, texts)) <= MAX_BYTES

    for detail in shrinking.LEVELS:
        if fits():
            return texts
        texts = [_encode(shrinking.shrink(_decode(text), detail)) for text in texts]
    # Reports are about the last run, so it is the last to go.
    made = len(texts)
    while not fits() and len(texts) > 1:
        del texts[0]
        texts[-1] = _encode(shrinking.note_dropped_runs(_decode(texts[-1]), made - len(texts), made))
    if not fits():
        raise NotDeliveredError(
            f"Could not write {path}: even thinned, the run takes more than the {MAX_BYTES // 10**6} MB "
            "that a recording may hold. Watch a part of the job with --duration."
        )
    return texts


def _encode(run: Run) -> bytes:
    # msgspec's own encoder would turn a loss of NaN into null, and refuses file names that are not UTF-8.
    text = json.dumps(msgspec.to_builtins(run, str_keys=True), separators=(",", ":"), check_circular=False)
    return text.encode("ascii")


def _decode(text: bytes) -> Run:
    try:
        return msgspec.json.decode(text, type=Run)
    except msgspec.DecodeError:
        # NaN, a file name that is not UTF-8, or a name from a newer release.
        return msgspec.convert(with_known_names(json.loads(text)), Run, str_keys=True)


def _check_header(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DiagnoseError(f"{path} is not a file. Name a recording that `diagnose run` made.")
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
    except FileNotFoundError:
        raise DiagnoseError(f"There is no recording {path}. Make one with: diagnose run -o {path} SCRIPT") from None
    except OSError as error:
        raise DiagnoseError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(header) < _HEADER.size and _MAGIC.startswith(header[: len(_MAGIC)]):
        raise _damaged(path, f"it ends after {len(header)} of its header's {_HEADER.size} bytes")
    magic, version, application = _HEADER.unpack(header.ljust(_HEADER.size))
    if magic != _MAGIC or application != APPLICATION_ID:
        hint = f"To diagnose a script: diagnose run {path}" if path.suffix == ".py" else "`diagnose run` makes one."
        raise DiagnoseError(f"{path} is not a recording. {hint}")
    if version > FORMAT:
        raise DiagnoseError(
            f"{path} is in the newer format {version}, and this release reads format {FORMAT}. "
            "Upgrade diagnose: run `pip install .` in a newer checkout."
        )
    if status.st_size > MAX_BYTES:
        raise _too_large(path)


def _read(path: Path) -> Recording:
    address = Path(os.path.realpath(path)).as_uri() + "?mode=ro&immutable=1"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        database.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
        # A view or a computed column in place of our tables could run for ever.
        schema = database.execute("SELECT sql FROM sqlite_master WHERE lower(name) IN ('recording', 'runs')")
        if schema.fetchmany(3) != [(table,) for table in _SCHEMA]:
            raise ValueError("its tables are not those of a recording")
        made_by, in_progress, count = database.execute("SELECT * FROM recording").fetchone()
        runs, allowance = [], MAX_BYTES
        for (data,) in database.execute("SELECT data FROM runs ORDER BY position"):
            text = _decompress(data, allowance)
            allowance -= len(text)
            runs.append(_decode(text))
            validate(runs[-1])
    if not runs or len(runs) != count:
        raise ValueError("runs are missing")
    return Recording(runs, made_by if isinstance(made_by, str) else "", bool(in_progress))


def _decompress(data: bytes, allowance: int) -> bytes:
    stream = zlib.decompressobj()
    text = stream.decompress(data, allowance + 1)
    if len(text) > allowance:
        raise _TooLargeError
    if not stream.eof:
        raise ValueError("a run is cut short")
    return text


def _damaged(path: Path, reason: str) -> DiagnoseError:
    reason = reason[:120].encode("unicode_escape").decode()
    return DiagnoseError(f"{path} is cut short or damaged ({reason}). Copy it again, or record the job anew.")


def _too_large(path: Path) -> DiagnoseError:
    return DiagnoseError(
        f"{path} is too large: a recording may hold {MAX_BYTES // 10**6} MB. Record fewer runs or workers in one file."
    )
