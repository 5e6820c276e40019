"""Masks what looks like a secret, so that a recording can be shared."""

import re

MASK = "***"
_MAX_CHARACTERS = 4000

_SECRET_WORDS = re.compile(
    r"passw(or)?d|passphrase|secret|credential|(?<![a-z])(pass|pwd|pw|auth|authorization|cookie|sig|signature)$"
    r"|token$|token[-_]?(str|string|value)$|(api|access|private|account|auth|license|signing|encryption)[-_]?key"
)
_HOLDS_NO_SECRET = re.compile(r"^--no-|[-_.](file|path|dir|name|env|length)$")
_NAME = r"(?<![\w.-])(?P<name>[\w.-]+)"
_QUOTED = r"""(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote)).)+)"""
_BARE = r"""(?P<value>[^\s"'&;,)]+)"""

# name = "value", "name": "value", env["NAME"] = "value", name: str = "value", get("NAME", "value")
_LITERAL = re.compile(_NAME + r"""(?:["']\]?\s*,|(?:["']\]?|: ?\w+)?\s*(?:==?|:))\s*[rbfu]{0,2}(?:""|'')?""" + _QUOTED)
_OPTION = re.compile(r"(?<![\w-])(?P<name>--?[\w-]+)[ =][\"']?(?!-)" + _BARE)
_SETTING = re.compile(_NAME + r"(?:=|: )(?!=)" + _BARE)
# An argument that is one setting, and not a line for a shell.
_WHOLE_SETTING = re.compile(r"(?P<name>-[\w.-]+|[\w.]+(?==\S*$))=")
_STRING = re.compile(_QUOTED + r"(?:(?P=quote)|$)")
_SHAPES = re.compile(
    r"(?<=://)(?P<user>[^\s/:@]*:)[^\s/]+(?=@)"
    r"|(?P<scheme>\b(?:Bearer|Basic) )(?![a-z]+\b)[\w.~+/=-]{8,}"
    r"|\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|hf_[A-Za-z0-9]{20,}"
    r"|xox[a-z]-[\w-]{10,}|sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|AIza[\w-]{30,}|pypi-[\w-]{30,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)


def mask(text: str) -> str:
    """A line of source with its secret literals hidden. Code stays: `token = next(tokens)` is no secret."""
    text = _hide_values(_LITERAL, _mask_shapes(text))
    return _STRING.sub(lambda string: _mask_settings(string[0]), text)


def mask_command(argv: list[str]) -> list[str]:
    masked = []
    for previous, argument in zip(["", *argv], argv, strict=False):
        setting = _WHOLE_SETTING.match(argument)
        if re.fullmatch(r"--?[\w.-]+", previous) and is_secret(previous) and not argument.startswith("--"):
            masked.append(MASK)
        elif setting and is_secret(setting["name"]):
            masked.append(f"{setting['name']}={MASK}")
        else:
            masked.append(_mask_settings(mask(argument)))
    return masked


def _mask_shapes(text: str) -> str:
    # The cut bounds the patterns' time on a generated line of megabytes.
    text = text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "..."
    return _SHAPES.sub(lambda found: (found["user"] or found["scheme"] or "") + MASK, text)


def _mask_settings(text: str) -> str:
    return _hide_values(_SETTING, _hide_values(_OPTION, text))


def _hide_values(pattern: re.Pattern[str], text: str) -> str:
    """A harmless name's value is searched too: it may be, or hold, the name of a secret."""
    position = 0
    while found := pattern.search(text, position):
        position = found.start("value")
        if is_secret(found["name"]):
            text = text[:position] + MASK + text[found.end("value") :]
    return text


def is_secret(name: str) -> bool:
    name = name.lower()
    return bool(_SECRET_WORDS.search(name)) and not _HOLDS_NO_SECRET.search(name)
