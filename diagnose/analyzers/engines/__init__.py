"""The only part of the analyzers that names an engine. The rest asks here."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from msgspec.structs import replace

from diagnose.analyzers.engines import profiles
from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.place import Place


@cache
def all_profiles() -> list[Profile]:
    modules = walk_packages(profiles.__path__, f"{profiles.__name__}.")
    names = [module.name for module in modules if not module.ispkg and "._" not in module.name]
    found: list[Profile] = [import_module(name).PROFILE for name in names]
    return sorted(found, key=lambda profile: profile.order)


def profile_of(engine: str) -> Profile:
    return next((profile for profile in all_profiles() if profile.name == engine), Profile(name=engine))


def profile_in_use(engine: str, apis: set[str]) -> Profile:
    """The words of the library whose `apis` gave the engine its work, if there is one in between."""
    for profile in all_profiles():
        if engine in profile.runs_on and not apis.isdisjoint(profile.apis):
            return replace(profile, name=engine)
    return profile_of(engine)


def event_loop_profile() -> Profile:
    return next(profile for profile in all_profiles() if profile.event_loop.offloading)


def api_of(name: str) -> Api:
    return next((profile.apis[name] for profile in all_profiles() if name in profile.apis), Api())


def advise(engine: Profile, prose: str, remedy: Remedy, neutral_code: str = "", **details: object) -> str:
    """`prose`, and below it the remedy as code. `details` fill the code's other fields."""
    spellings = {**engine.code, **api_of(remedy.api).code}
    code = spellings.get(remedy.action, neutral_code).format(value=remedy.value, **details)
    return f"{prose}\n{code}".rstrip()


@cache
def engine_packages() -> frozenset[str]:
    return frozenset(package for profile in all_profiles() for package in profile.packages)


def package_of(place: Place) -> str | None:
    """The installed package that a line is in; None for the user's code and the standard library."""
    for folder in ("site-packages", "dist-packages"):
        _, found, rest = place.file.replace("\\", "/").rpartition(f"/{folder}/")
        if found:
            return rest.partition("/")[0].removesuffix(".py")
    return None


def is_engine_code(place: Place) -> bool:
    if place.user:
        return False
    file = place.file.replace("\\", "/")
    folders = (folder for profile in all_profiles() for folder in profile.stdlib_folders)
    return package_of(place) in engine_packages() or any(f"/{folder}/" in file for folder in folders)


def engine_functions(stack: list[Place]) -> list[str]:
    return [place.function for place in stack if is_engine_code(place)]


def library_in(places: Iterable[Place]) -> str | None:
    """The first installed package among them that is no engine."""
    return next(filter(None, (package_of(place) for place in places if not is_engine_code(place))), None)


def runs_job_inline(place: Place) -> bool:
    return any(place.function in profile.inline_runners for profile in all_profiles())


def is_wait_between_threads(place: Place) -> bool:
    name = place.file.replace("\\", "/").rpartition("/")[2]
    return any(name in profile.thread_wait_files for profile in all_profiles())


def is_engine_thread(name: str) -> bool:
    return any(name.startswith(profile.thread_prefixes) for profile in all_profiles())
