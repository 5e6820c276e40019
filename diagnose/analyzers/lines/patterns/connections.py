"""A connection that is opened for every task."""

from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.patterns.reloading import kept_once
from diagnose.analyzers.lines.profile import Profile, Seen

_OPENERS = "connect create_connection create_engine create_default_context MongoClient SMTP FTP".split()
_CLIENTS = ("boto3.client", "boto3.resource", "httpx.Client")
_ONE_OFF = ("requests", "httpx")  # `requests.get` opens a session, and closes it again.
_SETTING_UP = ("connect", "create_connection", "create_ssl_context", "create_default_context")
_TITLE = "A connection is opened again and again"
_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        for call in site.statement.calls:
            place = place_of(site.statement, call.node)
            if call.name in _OPENERS or call.callee in _CLIENTS:
                if is_invariant(site.statement, call.node) and is_repeated(profile, site, call.node):
                    yield Match(
                        action="connect-once",
                        title=_TITLE,
                        place=place,
                        why=f"`{call.callee}` sets up the same connection each time that it runs.",
                        fix="Open it once in each worker, and do not close it after each use. Threads need one each.",
                        code=kept_once(site.statement, call, "connection"),
                        setting=call.text_of(call.node),
                        gains=saving(_SAVED, site.seen),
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


def _sets_up(seen: Seen) -> bool:
    return any(place.function in _SETTING_UP for place in seen.beneath)
