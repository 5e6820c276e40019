"""YAML that is read by PyYAML's parser in Python, although the package also has a compiled one."""

from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_LOADERS = {"safe_load": "SafeLoader", "safe_load_all": "SafeLoader", "full_load": "FullLoader"}
_COMPILED = ("SafeLoader", "FullLoader", "BaseLoader", "UnsafeLoader", "Loader")
_PARSER = ("yaml/composer.py", "yaml/parser.py", "yaml/scanner.py", "yaml/reader.py")
_SAVED = 0.9


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("load", "load_all", *_LOADERS):
        loader = _LOADERS.get(call.name) or call.text_of(call.argument("Loader", 1)).rpartition(".")[2]
        parsing = [each for each in site.own if each.is_in(*_PARSER) and not each.is_in("ruamel/")]
        stream, module = call.argument("stream", 0), call.receiver
        if not (parsing and stream and module and loader in _COMPILED):
            continue
        function = "load_all" if call.name.endswith("_all") else "load"
        yield Match(
            action="use-faster-call",
            title="YAML is parsed in plain Python",
            place=place_of(site.statement, call.node),
            why=f"`{call.callee}` goes through the text character by character, unless it is given a compiled loader.",
            fix="Take the compiled one, which PyYAML's usual builds have.",
            code=[call.replaced_by(f"{module}.{function}({call.text_of(stream)}, Loader={module}.C{loader})")],
            gains=saving(_SAVED, parsing),
        )
