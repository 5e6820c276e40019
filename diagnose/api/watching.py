"""`with diagnose.watch():`."""

from __future__ import annotations

import linecache
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diagnose.api.result import Diagnosis, diagnosis_of
from diagnose.collectors.launch.block.request import Cell
from diagnose.collectors.launch.block.session import BlockSession
from diagnose.errors import DiagnoseError
from diagnose.reports.terminal.lines import console_for

if TYPE_CHECKING:
    from distributed import Client


def watch(client: Client | None = None, *, show: bool = True) -> Watch:
    """Diagnose the block of a `with` statement: the pools made inside it, and the cluster of a running Dask client.

    `client` defaults to the current one, if there is any. `show=False` prints nothing.
    """
    return Watch(client, show)


class Watch:
    """What `watch` returns. Once the block has ended, `diagnosis` holds the result."""

    def __init__(self, client: Client | None, show: bool, name: str | None = None) -> None:
        if client is not None and not hasattr(client, "scheduler_info"):
            raise DiagnoseError(f"watch() takes a Dask Client or nothing, not a {type(client).__name__}.")
        self._client, self._show, self._name = client, show, name
        self._session: BlockSession | None = None
        self._diagnosis: Diagnosis | None = None
        self._why_none = "the `with` block has not ended yet"

    @property
    def diagnosis(self) -> Diagnosis:
        if self._diagnosis is None:
            raise DiagnoseError(f"There is no diagnosis: {self._why_none}.")
        return self._diagnosis

    def __enter__(self) -> Watch:
        self._diagnosis, self._pid = None, os.getpid()
        caller = sys._getframe(1)
        file, cells = caller.f_code.co_filename, _cells()
        name = self._name or f"{cells[file].name if file in cells else Path(file).name}:{caller.f_lineno}"
        try:
            self._session = BlockSession(name, self._client, cells)
        except Exception as error:
            self._give_up(error)
        return self

    def __exit__(self, *raised: object) -> None:
        session, self._session = self._session, None
        if session is None or self._pid != os.getpid():
            return
        try:
            self._diagnosis = diagnosis_of(session.finish())
            if self._show:
                _show(self._diagnosis)
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """A fault of ours must not cost the user their block's work, or hide its own exception."""
        self._why_none = str(error) if isinstance(error, DiagnoseError) else f"{type(error).__name__}: {error}"
        warnings.warn(f"This block runs without a diagnosis: {self._why_none}.", RuntimeWarning, stacklevel=3)


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _cells() -> dict[str, Cell]:
    """The cells that this notebook has run, newest first."""
    name_of = getattr(getattr(_shell(), "compile", None), "format_code_name", None)
    labels = {file: name_of(file) for file in reversed(list(linecache.cache))} if name_of else {}
    return {file: Cell(label[1], "".join(linecache.getlines(file))) for file, label in labels.items() if label}


def _show(diagnosis: Diagnosis) -> None:
    if hasattr(_shell(), "kernel"):
        from IPython.display import display

        display(diagnosis)  # type: ignore[no-untyped-call, unused-ignore]
    elif sys.stderr is not None:
        console_for(sys.stderr).print(diagnosis)
