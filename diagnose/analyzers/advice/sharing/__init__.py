"""Advice on data that travels between processes."""

from diagnose.analyzers.advice.advice import Writer
from diagnose.analyzers.advice.sharing import delayed, less, once, proxies

WRITERS: dict[str, Writer] = {
    "send-once": once.send_once,
    "wrap-once": delayed.wrap_once,
    "merge-results": proxies.merge_results,
    "return-less": less.return_less,
    "send-less": less.send_less,
    "tune-library": less.tune_library,
}
