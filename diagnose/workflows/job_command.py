"""From the arguments of `diagnose run` to the command that it starts, or to one line on what is wrong."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from msgspec import Struct

from diagnose.errors import DiagnoseError
from diagnose.recording.secrets import mask_command


class JobCommand(Struct, frozen=True):
    argv: list[str]
    label: str
    script: Path | None = None
    interpreter_hint: str | None = None
    """What to say if the job fails under an interpreter that the user may not have meant."""


def job_command(arguments: list[str], *, module: bool, after_dashes: bool, python: str | None) -> JobCommand:
    if not arguments:
        raise DiagnoseError("Nothing to run. Use: diagnose run SCRIPT, diagnose run -m MODULE, diagnose run -- COMMAND")
    first = arguments[0]
    if module:
        return JobCommand([_interpreter(python), "-m", *arguments], first, None, _interpreter_hint(python))
    if first.endswith(".ipynb"):
        raise DiagnoseError(
            f"{first} is a notebook. Make a script of it first: jupyter nbconvert --to script {shlex.quote(first)}"
        )
    # After `--`, a Python file that is no program can only be meant as a script.
    if after_dashes and not (first.endswith(".py") and shutil.which(first) is None):
        _check_program(first, python)
        return JobCommand(arguments, Path(first).stem, Path(first))
    if first != "-":
        _check_script(arguments)
    return JobCommand([_interpreter(python), *arguments], Path(first).stem, Path(first), _interpreter_hint(python))


def _interpreter(python: str | None) -> str:
    if python is None:
        return sys.executable
    folder = Path(python)
    candidates = [python, str(folder / "bin" / "python"), str(folder / "Scripts" / "python.exe")]
    # Links are not followed: the link is what makes a virtual environment.
    if found := next(filter(None, map(shutil.which, candidates)), None):
        return found
    raise DiagnoseError(f"There is no interpreter {python}. Give --python the path of one, as in .venv/bin/python")


def _interpreter_hint(python: str | None) -> str | None:
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if python or not active or os.path.realpath(active) == os.path.realpath(sys.prefix):
        return None
    return (
        f"The job ran under {sys.executable}, not in your active environment. "
        f"If it missed a module, use: diagnose run --python {shlex.quote(active)} ..."
    )


def _check_program(name: str, python: str | None) -> None:
    if python is not None:
        raise DiagnoseError("--python has no effect on a command after `--`. Name the interpreter in the command.")
    if shutil.which(name) is not None:
        return
    if not Path(name).is_file():
        raise DiagnoseError(f"There is no command {name}. Check its spelling, or give its full path.")
    if os.access(name, os.X_OK):
        raise DiagnoseError(f"{name} is not on the PATH. Write it as ./{name}")
    raise DiagnoseError(f"{name} is not executable. Allow it with: chmod +x {shlex.quote(name)}")


def _check_script(arguments: list[str]) -> None:
    name, script = arguments[0], Path(arguments[0])
    as_command = f"Put `--` before it: diagnose run -- {shlex.join(mask_command(arguments))}"
    try:
        if not name or not script.exists():
            if shutil.which(name):
                raise DiagnoseError(f"{name} is a command, not a Python script. {as_command}")
            raise DiagnoseError(f"There is no script {name}. Check the path; for a module, use: diagnose run -m MODULE")
        if script.is_dir() and not any(script.glob("__main__.py*")):
            raise DiagnoseError(f"{name} is a folder with no __main__.py. Name the script in it.")
        if script.is_file() and _is_another_program(script):
            raise DiagnoseError(f"{name} is not a Python script. {as_command}")
    except OSError as error:
        raise DiagnoseError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from None


def _is_another_program(script: Path) -> bool:
    if script.parent == Path("/dev/fd"):
        return False  # Reading it could use it up.
    with script.open("rb") as file:
        head = file.read(256)
    # pip starts a console script through sh where the interpreter's path is long.
    is_shell = head.startswith(b"#!") and head.splitlines()[0].rstrip().endswith(b"sh") and b"'''exec'" not in head
    return script.suffix != ".py" and (is_shell or script.suffix == ".sh" or head.startswith(b"\x7fELF"))
