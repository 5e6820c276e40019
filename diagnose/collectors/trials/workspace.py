"""A copy of the project, which is put back as it was after each run. Nothing in it leads to the user's files."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from diagnose.collectors.trials.project import Project, Stamp, changed, is_special, stamp, walk
from diagnose.collectors.trials.relocation import Relocation
from diagnose.errors import NotDeliveredError

_MAY_NAME_PATHS = frozenset(".py .toml .yaml .yml .json .ini .cfg .conf .env .txt .sh .xml".split())
_LARGEST_SETTINGS_BYTES = 1_000_000  # A larger file is data.


class Workspace:
    """Paths that go in and out are those of the originals."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder = project, folder
        self.temporary = folder / "tmp"
        self._tree = folder / "copy"
        self.relocation = Relocation(project, self._tree)
        self.here = self.relocation.to_copy(Path.cwd())
        self.sources: dict[Path, bytes] = {}
        """The user's Python files, as they were when they were copied."""
        self._edited: Mapping[Path, bytes] = {}
        self._stamps: dict[Path, Stamp] = {}
        self._folders: set[Path] = set()

    def prepare(self, edited: Mapping[Path, bytes]) -> None:
        """Undo what the last run did, and put in these sources."""
        try:
            self._remove_changes({*self._edited, *edited})
            self._edited = edited
            self._copy_missing()
        except OSError as error:
            raise NotDeliveredError(
                f"Could not copy {error.filename or 'the project'}: {error.strerror}. "
                "If space is short, set TMPDIR to a folder that has more."
            ) from None
        self._stamps, self._folders = self._look()

    def written(self) -> dict[Path, Path]:
        """The files that were made, changed or removed since `prepare`, each with its place in the copy."""
        copies = changed(self._stamps, self._look()[0])
        return {original: copy for copy in copies if (original := self.relocation.to_original(copy))}

    def _look(self) -> tuple[dict[Path, Stamp], set[Path]]:
        entries = dict(walk(self._tree))
        folders = {path for path, status in entries.items() if stat.S_ISDIR(status.st_mode)}
        return {path: stamp(status) for path, status in entries.items() if path not in folders}, folders

    def _remove_changes(self, sources: set[Path]) -> None:
        caches: list[Path] = []
        folders = [path for path, status in walk(self._tree, caches) if stat.S_ISDIR(status.st_mode)]
        # Bytecode goes too: Python would take it for that of an edit with the same length.
        for path in [*self.written().values(), *map(self.relocation.to_copy, sources), *caches, self.temporary]:
            _remove(path)
        for folder in set(folders) - self._folders:
            _remove(folder)
        self.temporary.mkdir()

    def _copy_missing(self) -> None:
        for root in self.project.roots:
            self.relocation.to_copy(root.parent).mkdir(parents=True, exist_ok=True)
        for path, status in self.project.entries.items():
            copy = self.relocation.to_copy(path)
            if not os.path.lexists(copy):
                # The user may have removed it since, and a file that we cannot read is of no use to the job.
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    self._copy(path, status, copy)

    def _copy(self, path: Path, status: os.stat_result, copy: Path) -> None:
        if stat.S_ISDIR(status.st_mode):
            copy.mkdir()
        elif stat.S_ISLNK(status.st_mode):
            target = Path(os.path.realpath(path))
            copy.symlink_to(target if is_special(target) else self.relocation.to_copy(target))
        elif stat.S_ISREG(status.st_mode):
            self._copy_content(path, status.st_size, copy)
            copy.chmod(stat.S_IMODE(status.st_mode))
            if path not in self._edited:
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _copy_content(self, path: Path, size: int, copy: Path) -> None:
        if path.suffix == ".py" and path not in self.sources:
            self.sources[path] = path.read_bytes()
        if path in self.sources:
            copy.write_bytes(self.relocation.in_bytes(self._edited.get(path, self.sources[path])))
        elif (path.suffix or path.name) in _MAY_NAME_PATHS and size <= _LARGEST_SETTINGS_BYTES:
            copy.write_bytes(self.relocation.in_bytes(path.read_bytes()))
        else:
            _clone(path, copy)


@contextlib.contextmanager
def workspace_for(project: Project, script: Path) -> Iterator[Workspace]:
    folder = Path(tempfile.mkdtemp(prefix="diagnose-trials-", dir=_scratch_folder(project))).resolve()
    try:
        workspace = Workspace(project, folder)
        workspace.sources[script] = script.read_bytes()  # Its name need not end in .py.
        yield workspace
    finally:
        _remove(folder)


def _scratch_folder(project: Project) -> Path:
    """On the project's file system if possible, since only there can a copy share its blocks."""
    usual, cache = Path(tempfile.gettempdir()), Path.home() / ".cache"
    device = project.roots[0].stat().st_dev
    if "TMPDIR" in os.environ or usual.stat().st_dev == device or not os.access(cache, os.W_OK):
        return usual
    return cache if cache.stat().st_dev == device else usual


def _clone(original: Path, copy: Path) -> None:
    """Shares blocks where the file system can, and keeps holes. A hard link would let the job change the original."""
    try:
        with original.open("rb") as source, copy.open("wb") as target:
            size = target.truncate(os.fstat(source.fileno()).st_size)
            _copy_extents(source.fileno(), target.fileno(), size)
    except (AttributeError, OSError):  # Only Linux has the calls.
        shutil.copyfile(original, copy)


def _copy_extents(source: int, target: int, size: int) -> None:
    position = 0
    while position < size:
        hole = os.lseek(source, position, os.SEEK_HOLE)
        if hole > position:
            copied = _copy_range(source, target, position, hole - position)
            if not copied:
                raise OSError("nothing was copied")
            position += copied
            continue
        try:
            position = os.lseek(source, position, os.SEEK_DATA)
        except OSError:
            return  # The file ends in a hole.


def _copy_range(source: int, target: int, start: int, count: int) -> int:
    try:
        return os.copy_file_range(source, target, count, start, start)
    except (AttributeError, OSError):  # conda's Pythons lack it, and it refuses some pairs of file systems.
        os.lseek(target, start, os.SEEK_SET)
        return os.sendfile(target, source, start, count)


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    path.chmod(0o700)  # The job may have made it read-only.
    for child in path.iterdir():
        _remove(child)
    path.rmdir()
