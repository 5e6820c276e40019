"""A gate's settings, from `[tool.diagnose]` of pyproject.toml or a file of their own. Flags win."""

import codecs
import contextlib
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from diagnose.errors import DiagnoseError
from diagnose.workflows.gating import config_table
from diagnose.workflows.gating import config_values as values

Flags = Mapping[str, Any]
"""The values of a command's shared options, by keyword: `fail_on`, `json`."""
Settings = dict[str, Any]
"""By the names of `Rules`' fields, and `baseline`."""

_READERS: dict[str, Callable[[str, object], object]] = {
    "fail-on": values.finding_ids,
    "min-efficiency": values.share,
    "max-wall": values.duration,
    "max-memory": values.size,
    "max-serialized": values.size,
    "max-share": values.state_shares,
    "max-slowdown": partial(values.share, most=4.0),
    "accept": values.acceptances,
    "baseline": values.text,
}
_PYPROJECT = "pyproject.toml"
_MAX_BYTES = 4_000_000


def for_command(flags: Flags) -> Settings:
    filed: Settings = {}
    if flags.get("config"):
        filed = from_file(Path(flags["config"]))
    elif not flags.get("no_config"):
        filed = from_project(Path())
    if flags.get("save_baseline"):
        # The project's baseline is the one to be made, or to be replaced on purpose.
        filed.pop("baseline", None)
    return merged(filed, from_flags(flags))


def from_flags(flags: Flags) -> Settings:
    given = {key: flags.get(key.replace("-", "_")) for key in _READERS}
    return {
        key.replace("-", "_"): _READERS[key](f"--{key}", value)
        for key, value in given.items()
        if value not in (None, [], ())
    }


def from_table(table: Mapping[str, object], source: str, folder: Path) -> Settings:
    """A baseline's path counts from `folder`."""
    settings: Settings = {}
    for spelt, value in table.items():
        key = values.one_of(source, "setting", spelt.replace("_", "-"), _READERS)
        settings[key.replace("-", "_")] = _READERS[key](f"{source}: {key}", value)
    if "baseline" in settings:
        settings["baseline"] = folder / settings["baseline"].replace("\\", "/")
    return settings


def from_file(path: Path) -> Settings:
    document = _parse(path, _read(path))
    table = _our_table(path, document)
    if table is None:
        if path.name == _PYPROJECT or "tool" in document:
            raise DiagnoseError(f"{path} has no [tool.diagnose] table. Add one, or leave out --config.")
        table = document
    if not table:
        raise DiagnoseError(f'{path} holds no setting. Add one, such as fail-on = "any".')
    return from_table(table, str(path), path.parent)


def from_project(folder: Path) -> Settings:
    """Those of the nearest pyproject.toml. One that does not mention us is none of our business, even if broken."""
    path = _nearest_pyproject(folder)
    if path is None:
        return {}
    content = ""
    try:
        content = _read(path)
        document = _parse(path, content)
    except DiagnoseError:
        if config_table.is_mentioned(content):
            raise
        return {}
    return from_table(_our_table(path, document) or {}, str(path), path.parent)


def merged(base: Settings, over: Settings) -> Settings:
    shares = {**base.get("max_share", {}), **over.get("max_share", {})}
    return {**base, **over, "max_share": shares, "accept": (*base.get("accept", ()), *over.get("accept", ()))}


def _nearest_pyproject(start: Path) -> Path | None:
    with contextlib.suppress(OSError):
        for folder in (start, *start.resolve().parents):
            if (folder / _PYPROJECT).is_file():
                return folder / _PYPROJECT
            if (folder / ".git").exists():
                break
    return None


def _our_table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    if near := config_table.near_miss(document, _READERS):
        raise DiagnoseError(f"{path} has a table [{near}], which diagnose does not read. Did you mean [tool.diagnose]?")
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return None
    table = tools.get("diagnose")
    if table is not None and not isinstance(table, dict):
        raise DiagnoseError(f"{path}: tool.diagnose must be a table. Open it with the line [tool.diagnose].")
    return table


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        raise DiagnoseError(f"There is no config file {path}. Check the path.") from None
    except OSError as error:
        raise DiagnoseError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(content) > _MAX_BYTES:
        raise DiagnoseError(f"{path} is too large for a config file. Name a TOML file.")
    # PowerShell writes UTF-16, Notepad a BOM or the Windows code page.
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
    # Text pasted from a web page has spaces that do not break.
    return re.sub(r"\r+\n?", "\n", text).replace("\xa0", " ")


def _parse(path: Path, content: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(content)
    except (ValueError, RecursionError) as error:
        raise DiagnoseError(f'{path} is not valid TOML: {error}. Text needs quotes, as in fail-on = "any".') from None
