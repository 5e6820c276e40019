"""A connection that is opened for every task."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.engines import profile_of
from diagnose.analyzers.lines.elementwise import body_run_by
from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, called_name, calls_in, is_repeated, place_of, saving
from diagnose.analyzers.lines.patterns.repeating.reloading import keeps_result, kept_once
from diagnose.analyzers.lines.profile import Profile, Seen, Site, seconds_of
from diagnose.analyzers.source import Call, Statement

_OPENERS = "connect create_connection create_engine create_default_context MongoClient SMTP FTP".split()
_CLIENTS = ("boto3.client", "boto3.resource", "httpx.Client")
_ONE_OFF = ("requests", "httpx")  # `requests.get` opens a session, and closes it again.
_SETTING_UP = ("connect", "create_connection", "create_ssl_context", "create_default_context")
_TITLE = "A connection is opened again and again"
_SAVED = 0.95
_FIRST_QUERY = 3  # SQLite reads its schema at the first query. With `close`, that takes some three times the opening.


def find(profile: Profile) -> Iterator[Match]:
    # A function of the user's that connects comes before the lines inside it: it holds the handshake too.
    for site in sorted(profile.sites, key=lambda site: -seconds_of(site.seen)):
        for call in site.statement.calls:
            place = place_of(site.statement, call.node)
            if _opens(site.statement, call):
                if is_invariant(site.statement, call.node) and is_repeated(profile, site, call.node):
                    yield Match(
                        action="connect-once",
                        title=_TITLE,
                        place=place,
                        why=f"`{call.callee}` sets up the same connection each time that it runs.",
                        fix="Open it once in each worker, and do not close it after each use. Threads need one each.",
                        code=_kept_open(profile, site.statement, call),
                        setting=call.text_of(call.node),
                        gains=_first_use(profile, site, call) | saving(_SAVED, site.seen),
                    )
            elif call.receiver in _ONE_OFF and call.name.islower() and is_repeated(profile, site, call.node):
                kind = "requests.Session" if call.receiver == "requests" else "httpx.Client"
                arguments = ", ".join([*map(call.text_of, call.node.args), *map(call.text_of, call.node.keywords)])
                yield Match(
                    action="use-session",
                    title=_TITLE,
                    place=place,
                    why=f"`{call.callee}` opens a new connection for each request.",
                    fix="Use one session in each worker, which keeps its connections open.",
                    code=[f"session = {kind}()  # once", call.replaced_by(f"session.{call.name}({arguments})")],
                    gains=saving(_SAVED, filter(_sets_up, site.own)),
                )


def _kept_open(profile: Profile, statement: Statement, call: Call) -> list[str]:
    if not statement.target:
        return []
    if not profile.view.uses_threads:
        return kept_once(statement, call, "connection")
    return [
        profile_of("").say("thread-local", ""),
        f'if not hasattr(kept, "connection"): kept.connection = {call.text_of(call.node)}',
        call.replaced_by("kept.connection"),
    ]


def _opens(statement: Statement, call: Call) -> bool:
    function = body_run_by(statement, call.node)
    if function is None:
        return call.name in _OPENERS or call.callee in _CLIENTS
    inner = set(map(called_name, calls_in(function)))
    # One that returns something else uses the connection too.
    opened = {each.target for each in map(statement.at, function.body) if each.call(*_OPENERS)}
    results = [each.value for each in ast.walk(function) if isinstance(each, ast.Return) and each.value]
    hands_over = all(ast.unparse(each) in opened or _is_opener(each) for each in results)
    return bool(statement.target and inner & set(_OPENERS)) and hands_over and not keeps_result(function)


def _is_opener(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and called_name(node) in _OPENERS


def _first_use(profile: Profile, site: Site, call: Call) -> dict[Seen, float]:
    if call.receiver != "sqlite3":
        return {}
    later = (each for each in profile.sites if each.statement.function is site.statement.function and each is not site)
    using = (each for each in later if each.statement.call("execute", "close") and not each.statement.loops)
    seen = [sample for each in using for sample in each.own]
    return saving(min(_FIRST_QUERY * seconds_of(site.seen) / (seconds_of(seen) or 1), _SAVED), seen)


def _sets_up(seen: Seen) -> bool:
    return any(place.function in _SETTING_UP for place in seen.beneath)
