"""From a sample of the object graph to an estimate of what each variable keeps alive."""

from __future__ import annotations

from .object_graph import Node

_LARGE_BUFFER = 4096  # A smaller one shares its page with reference counts.
_MOSTLY = 0.6  # A part that weighs this much of the whole is where the memory is.


class Weight:
    __slots__ = ("behind_views", "in_objects", "item_kind", "kind", "length", "size")

    def __init__(self, node: Node) -> None:
        self.size: float = node.size
        self.in_objects: float = 0 if node.is_buffer and node.size >= _LARGE_BUFFER else node.size
        self.behind_views: float = 0
        self.kind = node.kind
        self.length = 0 if node.is_buffer else node.length
        """Of the container at which the memory branches out, such as the dict inside a cache."""
        self.item_kind = ""


class Scales:
    """Each object counts once, for the variable that is nearest to it."""

    def __init__(self, nodes: dict[int, Node], roots: list[int]) -> None:
        self._nodes = nodes
        self._owned: dict[int, list[int]] = {}
        self._shared: set[int] = set()
        queue = [root for root in dict.fromkeys(roots) if root in nodes]
        reached = set(queue)
        for number in queue:
            self._owned[number] = []
            for part in filter(nodes.__contains__, nodes[number].parts):
                if part in reached:
                    self._shared.add(part)
                else:
                    reached.add(part)
                    queue.append(part)
                    self._owned[number].append(part)
        self.weights: dict[int, Weight] = {}
        self._common: dict[int, float] = {}
        """The bytes below each object that others refer to as well. They are not multiplied with it."""
        for number in reversed(queue):
            self.weights[number] = self._weigh(number)

    def _weigh(self, number: int) -> Weight:
        node, common = self._nodes[number], 0.0
        weight = Weight(node)
        times = 1.0 if node.is_buffer else node.length / max(len(node.parts), 1)
        for part in self._owned[number]:
            inner = self.weights[part]
            own_share = 1 - self._common[part] / max(inner.size, 1)
            factor = 1 + (times - 1) * own_share
            weight.size += inner.size * factor
            weight.in_objects += inner.in_objects * factor
            weight.behind_views += inner.behind_views * factor
            common += self._common[part]
        self._common[number] = weight.size if number in self._shared else common
        if node.is_buffer:
            weight.behind_views = max(weight.size - node.length, 0) * bool(self._owned[number])
        elif self._owned[number]:
            heaviest = max(self._owned[number], key=lambda part: self.weights[part].size - self._common[part])
            inner = self.weights[heaviest]
            weight.item_kind = self._nodes[heaviest].kind
            if inner.size > _MOSTLY * weight.size and inner.length:
                weight.length, weight.item_kind = inner.length, inner.item_kind
        return weight
