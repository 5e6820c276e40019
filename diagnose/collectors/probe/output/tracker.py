"""A resource tracker runs none of the job's code. So it only says what it is, and gets no hooks and no thread."""

from ..inspection.introduction import introduce
from .sinks import FileSink, to_line


def announce(folder: str) -> None:
    FileSink(folder).write(to_line(introduce(late=False)))
