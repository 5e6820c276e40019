"""Which of the job's variables hold much memory: its modules' globals, and the locals of its running functions."""

from __future__ import annotations

import sys
from _operator import attrgetter
from itertools import chain, compress, islice, repeat
from types import CodeType
from typing import Any

from ..inspection.atomic import AtomicRead, have_type
from ..inspection.places import ROOT, USER, Places, short_name
from ..inspection.snapshot import Snapshot
from ..loops.frames import CAN_READ_LOCALS, find_frame, local_names, local_values
from ..wire import Holding
from .object_graph import ObjectGraph
from .weighing import Scales, Weight

_MOST_CALLS = 6
_MOST_MODULES = 30
_MOST_GLOBALS = 200  # Of a module, from its end: imports come first.
_MOST_ATTRIBUTES = 6  # Of an engine's worker, from its end: the engine's own come first.
_MOST_HOLDINGS = 10
_LEAST_BYTES = 1_000_000
# A container is told of even if it seems light, since its items may keep their memory in C.
_CONTAINERS = ("list", "dict", "set", "deque", "defaultdict", "OrderedDict", "_lru_cache_wrapper")
_LEAST_LENGTH = 4
_TEXT = frozenset([id(str)])
_MODULE = frozenset([id(type(sys))])

Call = tuple[int, CodeType]
"""A thread, and a function that it is in."""
Namespace = dict[str, Any]


def survey(places: Places, workers: list[Namespace]) -> list[Holding] | None:
    """None if none of the job's own code is running, which leads to its variables. `workers` are an engine's."""
    calls = _own_calls(places)
    if not calls:
        return None
    modules, namespace_ids = _own_modules()
    read = AtomicRead()
    frames = [find_frame(read, *call) for call in calls]
    # A spawned worker runs the script in a namespace that no module has, and so does a function sent by value.
    running = map(attrgetter("f_globals"), frames[0])
    namespaces = read.hold(chain(running, map(vars, map(sys.modules.get, modules, repeat(sys))), workers))
    read.extend(namespace_ids, map(id, namespaces))
    limits = [_MOST_GLOBALS] * (1 + len(modules)) + [_MOST_ATTRIBUTES] * len(workers)
    keys = read.hold(map(list, map(islice, map(reversed, map(dict.keys, namespaces)), limits)))
    counts, names = read.keep(map(len, keys)), _texts(read, read.hold(chain.from_iterable(keys)))
    values = read.hold(chain.from_iterable(map(islice, map(reversed, map(dict.values, namespaces)), limits)))
    local_variables = []
    for frame, (_, code) in zip(frames, calls, strict=True) if CAN_READ_LOCALS else ():
        own_names = list(local_names(code))
        local_variables += [(code.co_filename, code.co_name, name) for name in own_names]
        read.extend(values, local_values(read, frame, code, own_names))
    roots = read.keep(map(id, values))
    graph = ObjectGraph(read, values, namespace_ids)
    read.run()
    if not roots:  # One of the calls has just returned.
        return None
    files = [calls[0][1].co_filename, *modules.values(), *[""] * len(workers)]
    homes = chain.from_iterable(map(repeat, files, counts))
    variables = [*zip(homes, repeat(""), names), *local_variables]
    return _heaviest(Scales(graph.nodes(), roots).weights, roots, variables)


def _heaviest(weights: dict[int, Weight], roots: list[int], variables: list[tuple[str, str, str]]) -> list[Holding]:
    """An object with several names gets the first: a global's, or that of the outermost call."""
    found: dict[int, Holding] = {}
    for root, (file, function, name) in zip(roots, variables, strict=True):
        weight = weights.get(root)
        if weight is None or not name.isidentifier() or name.startswith("__"):
            continue
        if weight.size >= _LEAST_BYTES or (weight.kind in _CONTAINERS and weight.length >= _LEAST_LENGTH):
            sizes = map(int, (weight.size, weight.in_objects, weight.behind_views))
            holding = Holding(file, function, name, weight.kind, weight.item_kind, weight.length, *sizes)
            found.setdefault(root, holding)
    return sorted(found.values(), key=lambda holding: -holding.size)[:_MOST_HOLDINGS]


def _own_calls(places: Places) -> list[Call]:
    """Each thread's outermost first, since those live longest."""
    snapshot = Snapshot()
    calls: dict[tuple[int, int], Call] = {}
    for ident in snapshot.threads:
        own = []
        for reference, _ in snapshot.stack(ident):
            owner, code = places.code(reference).owner, reference()
            if owner == ROOT:
                break
            if owner == USER and code is not None:
                own.append(code)
        calls.update({(ident, id(code)): (ident, code) for code in reversed(own)})
    return list(calls.values())[:_MOST_CALLS]


def _own_modules() -> tuple[dict[str, str], list[int]]:
    """The file of each module of the user's by its name, and the ids of all modules' namespaces."""
    read = AtomicRead()
    modules = read.hold(sys.modules.values())
    is_plain = read.keep(have_type(modules, _MODULE))  # A lazy module would load when it is touched.
    names = _texts(read, read.hold(compress(read.hold(sys.modules), is_plain)))
    namespaces = read.hold(map(vars, compress(modules, is_plain)))
    files = _texts(read, read.hold(map(dict.get, namespaces, repeat("__file__"))))
    namespace_ids = read.keep(map(id, namespaces))
    read.run()
    own = ((name, file) for name, file in zip(names, files, strict=True) if _is_own(file))
    return dict(islice(own, _MOST_MODULES)), namespace_ids


def _is_own(file: str) -> bool:
    return "-packages" not in file and file.endswith(".py") and short_name(file) == file


def _texts(read: AtomicRead, objects: list[Any]) -> list[str]:
    """Each one that is a plain string, and "" for the others."""
    texts = read.keep(compress(repeat(""), map(id, objects)))
    read.assign(texts, *read.select(objects, have_type(objects, _TEXT)))
    return texts
