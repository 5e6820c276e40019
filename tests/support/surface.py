"""Describes what scripts can depend on. Run at a release, it prints the surface to store."""

import inspect
import json
from typing import Any

import msgspec.inspect

import diagnose
from diagnose.cli.main import app


def commands() -> dict[str, dict[str, Any]]:
    """Each command's arguments in order, and how each of its flags takes a value."""
    described = {}
    for name, command in {"": app, **app.commands}.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        described[name] = {
            "arguments": [{"required": each.required, "count": each.nargs} for each in arguments],
            "flags": {flag: _use_of(option) for option in options for flag in option.opts},
        }
    return described


def _use_of(option: Any) -> str:
    if option.is_flag:
        return "switch"
    if option.required:
        return "required"
    return "values" if option.multiple else "value"


def signatures() -> dict[str, list[str]]:
    """The parameters of each public function and method, without their annotations."""
    callables = {name: getattr(diagnose, name) for name in diagnose.__all__}
    for owner in (diagnose.Diagnosis, diagnose.Watch):
        members = inspect.getmembers(owner, inspect.isfunction)
        callables |= {f"{owner.__name__}.{name}": each for name, each in members if _is_public(name)}
    return {name: _parameters(each) for name, each in callables.items() if inspect.isfunction(each)}


def _is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("_")


def _parameters(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [f"{each.replace(annotation=each.empty)} ({each.kind.description})" for each in parameters]


def names() -> list[str]:
    """Each public name, and each attribute that can be reached from a `Diagnosis`."""
    attributes = [f"Watch.{name}" for name in dir(diagnose.Watch) if not name.startswith("_")]
    report = msgspec.inspect.type_info(diagnose.Diagnosis.__base__)
    return sorted({*diagnose.__all__, *attributes, *_attributes("Diagnosis", report)})


def _attributes(path: str, kind: Any) -> list[str]:
    found = []
    for field in getattr(kind, "fields", ()):
        found += [f"{path}.{field.name}", *_attributes(f"{path}.{field.name}", field.type)]
    for inner in getattr(kind, "types", ()):
        found += _attributes(path, inner)
    for wrapper in ("item_type", "type"):
        if hasattr(kind, wrapper):
            found += _attributes(path, getattr(kind, wrapper))
    return found


if __name__ == "__main__":
    print(json.dumps({"commands": commands(), "signatures": signatures(), "names": names()}, indent=1))
