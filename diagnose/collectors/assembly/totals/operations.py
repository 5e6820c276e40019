"""From the layers of a graph, as built and as optimized, to the user's calls and what each did in a task."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable
from math import ceil, prod
from statistics import median_low

from msgspec import Struct

from diagnose.collectors.probe import wire
from diagnose.recording.model import Run, Scalar, Task
from diagnose.recording.operations import Operation, Part, Partitions
from diagnose.recording.place import Place

MAX_OPERATIONS = 2_000
MAX_LAYERS = 200_000
_MOST_KINDS, _MOST_INPUTS = 12, 16  # Of one operation. More come from a loop, and are alike.


class _Call(Struct):
    place: Place
    name: str
    facts: dict[str, Scalar] = {}
    layers: int = 0
    kinds: dict[str, None] = {}


class _Layer(Struct, frozen=True):
    operation: int
    origin: int
    """The token of the layer that the user's call built, and of which the optimizer made this one."""
    kind: str
    inputs: list[int]
    selection: int = 0
    """Not 0 if it works on some partitions or columns only, and then the same for the same choice."""


class _Step(Struct, frozen=True):
    task: Task
    part: Part
    layer: _Layer
    token: int
    piece: int


class OperationTotals:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._indexes: dict[tuple[int, Place], int] = {}
        self._built: dict[int, _Layer] = {}
        self._derived: dict[int, wire.DerivedLayer] = {}

    def add(self, window: wire.Window) -> None:
        for entry in window.built_layers:
            self._add_built(entry)
        for layer in window.derived_layers:
            if len(self._derived) < MAX_LAYERS:
                self._derived.setdefault(layer.token, layer)

    def add_to(self, run: Run, seen: list[list[wire.Part]]) -> None:
        """`seen`: for each of the run's tasks, what the probe saw of its steps."""
        if not self._calls:
            return
        layers = self._all_layers()
        overflowed = {
            kind: index
            for index, call in enumerate(self._calls)
            for kind in call.kinds
            if call.layers >= wire.MAX_LAYERS_PER_CALL
        }
        steps: list[_Step] = []
        for task, parts in zip(run.tasks, seen, strict=True):
            name = run.groups[task.group].name
            if name in overflowed and parts and parts[-1].token not in layers:
                layers[parts[-1].token] = _Layer(overflowed[name], parts[-1].token, name, [])
            own = _steps_of(task, parts, layers)
            task.parts = [step.part for step in own]
            steps += own
        _mark_repeats(steps, sorted(time for entry in run.submissions for time in entry.times))
        run.operations = [_operation(call) for call in self._calls]
        self._link(run.operations)
        by_operation: dict[int, list[_Step]] = {}
        for step in steps:
            by_operation.setdefault(step.part.operation, []).append(step)
        for index, own in by_operation.items():
            operation = run.operations[index]
            # A rechunk makes halfway pieces under the name of its result.
            is_rechunk = operation.options.get("rechunked") == " ".join(map(str, operation.chunks))
            is_sampled = bool(operation.shape) and any(step.task.weight > 1 for step in own)
            operation.output = _as_planned(operation) if is_rechunk or is_sampled else _output(_whole(operation, own))

    def _add_built(self, entry: wire.BuiltLayers) -> None:
        place = Place(*entry.place)
        if (entry.site, place) not in self._indexes:
            if len(self._calls) >= MAX_OPERATIONS:
                return
            self._indexes[entry.site, place] = len(self._calls)
            self._calls.append(_Call(place, entry.call))
        index = self._indexes[entry.site, place]
        call = self._calls[index]
        call.facts.update(entry.facts)
        call.layers += len(entry.layers)
        for layer in entry.layers:
            if len(call.kinds) < _MOST_KINDS:
                call.kinds[layer.kind] = None
            if len(self._built) < MAX_LAYERS:
                self._built.setdefault(layer.token, _Layer(index, layer.token, layer.kind, layer.inputs))

    def _all_layers(self) -> dict[int, _Layer]:
        """The optimizer makes a layer after its source and its inputs, so one pass in that order finds them all."""
        layers = dict(self._built)
        for token, derived in self._derived.items():
            source = layers.get(derived.source)
            if source is None or token in layers:
                continue
            inputs = derived.inputs or source.inputs
            selection = max(layers[each].selection for each in (derived.source, *inputs) if each in layers)
            if derived.is_selection:
                selection = token
            layers[token] = _Layer(source.operation, source.origin, derived.kind or source.kind, inputs, selection)
        return layers

    def _link(self, operations: list[Operation]) -> None:
        for layer in self._built.values():
            inputs = operations[layer.operation].inputs
            for source in (self._built[token].operation for token in layer.inputs if token in self._built):
                if source != layer.operation and source not in inputs and len(inputs) < _MOST_INPUTS:
                    inputs.append(source)


def _operation(call: _Call) -> Operation:
    options = {name: fact for name, fact in call.facts.items() if fact != ""}
    operation = Operation(call.place, call.name, call.layers, list(call.kinds), [], options)
    operation.shape, operation.chunks = _lengths(options.pop("shape", "")), _lengths(options.pop("chunks", ""))
    operation.axes, operation.uses = str(options.pop("axes", "")).split(), str(options.pop("uses", "")).split()
    if isinstance(byte_count := options.pop("bytes", None), int) and 0 <= byte_count <= 2**62:
        operation.bytes = byte_count
    if options.pop("within_rows", None):
        operation.rows = "each"
    if options.pop("spans_rows", None):
        operation.rows = "several"
    return operation


def _lengths(fact: Scalar) -> list[int]:
    return [min(int(length), 2**62) for length in str(fact).split() if length.isdecimal()]


def _steps_of(task: Task, parts: list[wire.Part], layers: dict[int, _Layer]) -> list[_Step]:
    steps: list[_Step] = []
    for part in parts:
        layer = layers.get(part.token)
        if layer is None:
            continue
        if steps and (steps[-1].layer.origin, steps[-1].layer.kind) == (layer.origin, layer.kind):
            last = steps[-1].part  # A fused task ends by handing on the result of its last step.
            last.seconds, last.bytes, last.rows = round(last.seconds + part.seconds, 5), part.bytes, part.rows
        else:
            own = Part(layer.operation, layer.kind, part.seconds, part.bytes, part.rows)
            steps.append(_Step(task, own, layer, part.token, part.piece))
    return steps


def _mark_repeats(steps: list[_Step], call_times: list[float]) -> None:
    """Within one call, like steps are the two sides of a join or the rounds of a shuffle, unless they read an input."""
    first: dict[Hashable, _Step] = {}
    for step in steps:
        layer = step.layer
        earlier = first.setdefault((layer.origin, layer.kind, layer.selection, step.piece, step.part.rows), step)
        is_later_call = bisect_right(call_times, earlier.task.start) < bisect_right(call_times, step.task.start)
        is_read_twice = not layer.inputs and step.token != earlier.token and step.part.rows is not None
        step.part.is_repeat = is_later_call or (is_read_twice and step.task is not earlier.task)


def _as_planned(array: Operation) -> Partitions:
    count = prod(ceil(length / max(chunk, 1)) for length, chunk in zip(array.shape, array.chunks, strict=False))
    each = array.bytes and array.bytes // max(count, 1)
    return Partitions(min(count, 2**62), array.bytes, each, each)


def _whole(operation: Operation, steps: list[_Step]) -> list[_Step]:
    """The optimizer may move a later filter between the layers of a source. Those after it lack rows."""
    if operation.inputs or not operation.rows:
        return steps
    most: Counter[str] = Counter()
    for step in steps:
        most[step.layer.kind] = max(most[step.layer.kind], step.part.rows or 0)
    return [step for step in steps if most[step.layer.kind] == most.most_common(1)[0][1]]


def _output(steps: list[_Step]) -> Partitions:
    """An operation's result is made by the last of its layers to run."""
    last = max(reversed(steps), key=lambda step: step.task.end)
    alike = [step for step in steps if step.layer.kind == last.layer.kind]
    halfway = {key for step in alike for key in step.task.needs}  # The lower levels of a tree.
    # The optimizer leaves out the columns that a call does not use, so the fullest result is the truest.
    versions = [step for step in alike if step.layer.origin == last.layer.origin]
    fullest = max(versions, key=lambda step: step.part.bytes or 0)
    pieces = {step.piece: step for step in alike if step.token == fullest.token and step.task.key not in halfway}
    if len(pieces) <= 1:  # Each delayed call of a loop is a layer of its own.
        pieces = {step.layer.origin: step for step in alike}
    made = list(pieces.values())
    output = Partitions(round(sum(step.task.weight for step in made)))
    if sizes := [step.part.bytes for step in made if step.part.bytes is not None]:
        output.bytes = min(round(sum((step.part.bytes or 0) * step.task.weight for step in made)), 2**62)
        output.median_bytes, output.max_bytes = median_low(sizes), max(sizes)
    if rows := [step.part.rows for step in made if step.part.rows is not None]:
        output.median_rows, output.max_rows = median_low(rows), max(rows)
    return output
