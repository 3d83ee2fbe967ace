"""The tensors and the gradients that pass between the candidate's modules."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.autograd.graph import Node, get_gradient_edge

from .calls import Call, Calls
from .state import are_equal

Edge = tuple[Node, int]


@dataclass(eq=False)
class Given:
    """A tensor of the candidate, as it was when it entered or left a module."""

    data: torch.Tensor
    edge: Edge | None
    gradients: list[tuple["Call[Given] | None", torch.Tensor]] = field(default_factory=list)
    """What each reader sent back, in PyTorch's order of adding. A cotangent comes from no call."""
    is_detached: bool = False


class CandidateCalls(Calls[Given]):
    def __init__(self, backward: bool) -> None:
        super().__init__(self._see)
        self.backward = backward
        self.seen: dict[tuple[int, int], tuple[torch.Tensor, Given]] = {}
        self._times: list[int] = []
        self._calls = [self.root]

    def _see(self, tensor: torch.Tensor) -> Given:
        key = id(tensor), _version(tensor)
        # A kernel that has the tensor's address writes to it without changing its version.
        if key not in self.seen or not are_equal(tensor.detach(), self.seen[key][1].data):
            edge = _edge(tensor) if self.backward else None
            self.seen[key] = tensor, Given(tensor.detach().clone(), edge, is_detached=edge is None)
        return self.seen[key][1]

    def switched(self) -> None:
        self._times.append(torch._C._autograd._get_sequence_nr())
        self._calls.append(self.current)

    def forget_rewritten_views(self) -> None:
        """A write to a view sends its gradient straight to the view's base, past the view's edge."""
        for (_, version), (tensor, given) in self.seen.items():
            if tensor._is_view() and _version(tensor) != version:
                given.edge = None

    def listen(self, nodes: list[Node]) -> Iterator[Any]:
        """Hooks that note what each of the backward pass's `nodes` sends to a given tensor."""
        by_edge = {given.edge: given for _, given in self.seen.values() if given.edge}
        for node in nodes:
            targets = [by_edge.get(edge) for edge in node.next_functions]  # type: ignore[arg-type]
            if any(targets):
                reader = self._calls[bisect_right(self._times, node._sequence_nr())]
                yield node.register_hook(partial(_note, reader, targets))


def _note(reader: Call[Given], targets: list[Given | None], gradients: Any, _: object) -> None:
    for target, gradient in zip(targets, gradients, strict=True):
        if target and gradient is not None:
            target.gradients.append((reader, gradient.to_dense().clone()))


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _edge(tensor: torch.Tensor) -> Edge | None:
    if not tensor.requires_grad or not torch.is_grad_enabled():
        return None
    edge = get_gradient_edge(tensor)
    return edge.node, edge.output_nr
