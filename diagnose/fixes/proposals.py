"""From a remedy to the edits that are worth a trial."""

import pkgutil
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import libcst as cst

from diagnose.analyzers.remedy import Remedy
from diagnose.fixes.actions import EDITORS
from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Editor, Request
from diagnose.fixes.syntax.source import Source
from diagnose.recording.model import Run
from diagnose.recording.place import Place

_MOST_OTHER_LINES = 4  # Further lines hand out too little of the work to be the cause.
# Their edits fit no other line.
_PLAINLY_OF_THE_LINE = ("slow-line", "gc")
_OF_ONE_CALL = ("set-option", "append-call", "drop-call", "drop-option", "one-partition", "one-worker")


def parse_all(files: Mapping[Path, bytes]) -> list[Source]:
    """Without those that libcst cannot give back byte for byte."""
    sources = []
    for path, content in files.items():
        try:
            source = Source(path, content)
        except (cst.ParserSyntaxError, SyntaxError, UnicodeError, RecursionError):
            continue
        if source.module.bytes == content:
            sources.append(source)
    return sources


def proposals(remedy: Remedy, run: Run, files: Mapping[str, Source]) -> Iterator[list[Edit]]:
    """Each is one idea, in variants of which the best is to be kept. `files` has the recording's names as keys."""
    sources = list(dict.fromkeys(files.values()))
    cores = max(int(sum(host.cores for host in run.hosts)), 1)
    tasks = max((group.count for group in run.groups), default=0)
    places = [place for place in _places(remedy, run) if place.file in files]
    for name in EDITORS[remedy.action]:
        for place in places:
            request = Request(remedy, files[place.file], place.line, sources, cores, tasks, _items_at(run, place))
            if edits := edits_by(name, request):
                yield edits
                break


def edits_by(editor_name: str, request: Request) -> list[Edit]:
    editor: Editor = pkgutil.resolve_name(f"{__package__}.edits.{editor_name}")
    try:
        edits = {edit.content: edit for edit in editor(request)}
    except (cst.ParserSyntaxError, cst.CSTValidationError, UnicodeEncodeError):
        return []  # The code has a form that this edit does not fit.
    unchanged = {source.content for source in request.sources}
    return [edit for content, edit in edits.items() if content not in unchanged and _compiles(content)]


def _places(remedy: Remedy, run: Run) -> list[Place]:
    """A finding may point into the task, while the edit belongs where the tasks are handed out."""
    others = [group.place for group in sorted(run.groups, key=lambda group: -group.total_s)]
    others += [entry.place for entry in sorted(run.submissions, key=lambda entry: -entry.seconds)]
    nearby = list(dict.fromkeys(filter(None, others)))[:_MOST_OTHER_LINES]
    if remedy.removes in _PLAINLY_OF_THE_LINE or remedy.action in _OF_ONE_CALL:
        nearby = []
    return list(dict.fromkeys(filter(None, [remedy.place, *nearby])))


def _items_at(run: Run, place: Place) -> int:
    items = sum(max(group.items, group.count) for group in run.groups if group.place == place)
    calls = sum(entry.calls for entry in run.submissions if entry.place == place and not entry.starts_workers)
    return items // max(calls, 1)


def _compiles(content: bytes) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(content, "<edit>", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return True
