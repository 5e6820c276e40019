"""External programs: those of `os.system` and `subprocess`, and so of asyncio. Every job has imported `os`."""

from __future__ import annotations

import sys
from _thread import get_ident
from time import perf_counter
from types import ModuleType
from typing import Any

from ..accounting.programs import Programs, command_name
from ..context import Probe

_PART = "external programs"
_SHELL_AT = 8
"""Among the arguments of `_execute_child` that follow the command."""


def hook_programs(probe: Probe, module: ModuleType) -> None:
    programs = Programs()

    def note_start(key: int, command: object, by_shell: bool, began: float) -> None:
        programs.note_start(key, command_name(command, by_shell), probe.traffic.caller()[0], began)

    def note_end(key: int) -> None:
        if run := programs.note_end(key):
            probe.send(run)

    def around_system(system: Any) -> Any:
        def noted_system(*args: Any, **kwargs: Any) -> Any:
            # It gives no pid, but a thread runs only one at a time.
            probe.guard(_PART, note_start, -get_ident(), args, True, perf_counter())
            try:
                return system(*args, **kwargs)
            finally:
                probe.guard(_PART, note_end, -get_ident())

        return noted_system

    def execute(start: Any, popen: Any, command: Any, /, *args: Any, **kwargs: Any) -> Any:
        began = perf_counter()
        start(popen, command, *args, **kwargs)
        probe.guard(_PART, lambda: note_start(popen.pid, command, args[_SHELL_AT] is True, began))

    def collected(handle: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        probe.guard(_PART, lambda: note_end(vars(owner).get("pid") or owner._pid))
        return handle(owner, *args, **kwargs)

    def hook_subprocess(subprocess: ModuleType) -> None:
        probe.patches.wrap(subprocess.Popen, "_execute_child", execute)
        probe.patches.wrap(subprocess.Popen, "_handle_exitstatus", collected)

    def hook_asyncio(transports: ModuleType) -> None:
        probe.patches.wrap(transports.BaseSubprocessTransport, "_process_exited", collected)

    # Windows does not count the CPU time of children.
    if module.name == "posix":
        probe.patches.wrap_builtin([sys.modules["posix"], module], "system", around_system)
        probe.when_imported("subprocess", hook_subprocess)
        probe.when_imported("asyncio.base_subprocess", hook_asyncio)


HOOKS = {"os": hook_programs}
