"""Which of the user's lines built each layer of a Dask graph. Nothing is stored in the graph, so no key changes."""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from collections.abc import Iterable
from itertools import islice
from math import prod
from types import FrameType, ModuleType
from typing import Any

from ...context import Probe
from ...inspection.sizes import type_name
from ...wire import MAX_LAYERS_PER_CALL, BuiltLayer, BuiltLayers, DerivedLayer, Scalar, Window
from .._wrappers import Function
from . import expressions
from .frames import Call
from .keys import group_of, token_of

MAX_INPUTS = 4
MAX_KNOWN = 100_000
_DESCRIBED_LAYERS = 12
"""Of one line's call. Later layers come from a loop, and have the same options."""

# These give some of their tasks keys that have nothing in common with their own name.
_WITH_HELPER_TASKS = {
    "dask.dataframe.dask_expr._merge": ("HashJoinP2P",),
    "dask.dataframe.dask_expr._shuffle": ("P2PShuffle", "DiskShuffle"),
    "dask.dataframe.dask_expr._repartition": ("RepartitionSize",),
}


class Lineage:
    """Layers that were made since the last window."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._known: set[int] = set()
        self._counts: dict[int, int] = {}
        self._built: list[BuiltLayers] = []
        self._derived: list[DerivedLayer] = []

    def tick(self, elapsed: float) -> None:
        pass

    def add_to(self, window: Window) -> None:
        built, derived = self._built[:], self._derived[:]
        del self._built[: len(built)], self._derived[: len(derived)]
        by_site: dict[int, BuiltLayers] = {}
        for entry in built:
            first = by_site.setdefault(entry.site, entry)
            if first is not entry:
                first.layers += entry.layers
                first.facts.update(entry.facts)
        if built or derived:
            window.built_layers, window.derived_layers = list(by_site.values()), derived

    def note_layer(self, name: Any, inputs: Iterable[Any]) -> None:
        if type(name) is str and self._is_new(name):
            self._note_built(sys._getframe(), name, group_of(name), inputs, {})

    def note_array(self, array: Any) -> None:
        if array._name in array.dask.layers:  # `from_array` puts its graph together by hand.
            self.note_layer(array._name, array.dask.dependencies[array._name])
        shape = [sum(axis) for axis in array._chunks]
        if all(type(length) is int for length in shape):  # An unknown length is NaN.
            facts: dict[str, Scalar] = {
                "shape": " ".join(map(str, shape)),
                "chunks": " ".join(str(max(axis)) for axis in array._chunks),
                "bytes": min(prod(shape) * array._meta.dtype.itemsize, 2**62),
            }
            if array._name.startswith("rechunk"):  # Many operations do that first, without a word.
                facts["rechunked"] = facts["chunks"]
            self._note_array_facts(facts)

    def note_expression(self, expression: Any, expression_class: type) -> None:
        name = expressions.name_of(expression)
        if name is None or expressions.is_wrapper(expression) or not self._is_new(name):
            return
        inputs = filter(None, expressions.input_names(expression, expression_class))
        kind, frame = type_name(expression), sys._getframe()
        replaced = expressions.replaced_by(expression, frame)
        if replaced is None:
            self._note_built(frame, name, kind, inputs, expressions.facts_of(expression))
        elif source := expressions.name_of(replaced):
            kind = "" if kind == "Fused" else kind
            is_selection = expressions.is_selection(expression)
            self._derived.append(DerivedLayer(token_of(name), token_of(source), kind, _tokens(inputs), is_selection))

    def note_helper_tasks(self, name: str, tasks: Any) -> None:
        for helper in {key[0] if type(key) is tuple else key for key in tasks}:
            if self._is_new(helper):
                self._derived.append(DerivedLayer(token_of(helper), token_of(name), "", [], False))

    def _is_new(self, name: str) -> bool:
        token = token_of(name)
        if token in self._known:
            return False
        if len(self._known) > MAX_KNOWN:
            self._known.clear()
        self._known.add(token)
        return True

    def _note_built(
        self, frame: FrameType, name: str, kind: str, inputs: Iterable[Any], facts: dict[str, Scalar]
    ) -> None:
        call = Call(self._probe.places, frame)
        if call.line is None or len(self._counts) > MAX_KNOWN:
            return
        count = self._counts[call.site] = self._counts.get(call.site, 0) + 1
        if count <= _DESCRIBED_LAYERS:
            facts.update(call.options())
        if count <= MAX_LAYERS_PER_CALL:
            layer = BuiltLayer(token_of(name), kind, _tokens(inputs))
            self._built.append(BuiltLayers(call.site, call.line, call.name(), facts, [layer]))

    def _note_array_facts(self, facts: dict[str, Scalar]) -> None:
        call = Call(self._probe.places, sys._getframe())
        if call.line is not None and 0 < self._counts.get(call.site, 0) <= MAX_LAYERS_PER_CALL:
            facts["stored_chunks"] = call.stored_chunks()
            self._built.append(BuiltLayers(call.site, call.line, call.name(), facts, []))


def _tokens(names: Iterable[Any]) -> list[int]:
    return [token_of(name) for name in islice(names, MAX_INPUTS) if type(name) is str]


def hook_collections(probe: Probe, module: ModuleType) -> None:
    """Arrays, bags, delayed calls and the dataframes of older releases all add their layers in one place."""
    lineage = Lineage(probe)

    def note_layer(graph: Any, name: Any) -> None:
        lineage.note_layer(name, graph.dependencies[name])

    def from_collections(make: Function, cls: Any, name: Any, /, *args: Any, **kwargs: Any) -> Any:
        graph = make(cls, name, *args, **kwargs)
        probe.guard("Dask lines", note_layer, graph, name)
        return graph

    probe.watchers.append(lineage)
    probe.patches.wrap(module.HighLevelGraph, "from_collections", from_collections)
    probe.when_imported("dask.array.core", partial(_hook_arrays, probe, lineage))
    probe.when_imported("dask._expr", partial(_hook_expressions, probe, lineage))
    probe.when_imported("distributed.shuffle._rechunk", partial(_hook_rechunk, probe, lineage))
    for name, classes in _WITH_HELPER_TASKS.items():
        probe.when_imported(name, partial(_hook_helper_tasks, probe, lineage, classes))


def _followed_by(probe: Probe, note: Function) -> Function:
    """Calls `note(first argument, result)` after the function."""

    def followed(original: Function, first: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(first, *args, **kwargs)
        probe.guard("Dask lines", note, first, result)
        return result

    return followed


def _hook_arrays(probe: Probe, lineage: Lineage, module: ModuleType) -> None:
    probe.patches.wrap(module.Array, "__new__", _followed_by(probe, lambda _, array: lineage.note_array(array)))


def _hook_expressions(probe: Probe, lineage: Lineage, module: ModuleType) -> None:
    noted = _followed_by(probe, lambda _, expression: lineage.note_expression(expression, module.Expr))
    probe.patches.wrap(module.Expr, "__new__", noted)


def _hook_helper_tasks(probe: Probe, lineage: Lineage, classes: tuple[str, ...], module: ModuleType) -> None:
    noted = _followed_by(probe, lambda expression, tasks: lineage.note_helper_tasks(expression._name, tasks))
    for name in classes:
        probe.patches.wrap(getattr(module, name), "_layer", noted)


def _hook_rechunk(probe: Probe, lineage: Lineage, module: ModuleType) -> None:
    if hasattr(module, "P2PRechunkLayer"):  # Older releases use one token for all of a rechunk.
        noted = _followed_by(probe, lambda layer, tasks: lineage.note_helper_tasks(layer.name, tasks))
        probe.patches.wrap(module.P2PRechunkLayer, "_construct_graph", noted)
