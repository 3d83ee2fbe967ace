"""Finds the candidate's weight for each of the reference's."""

import torch

from .subject import Subject
from .trace import Trace
from .values import Value


def twins(
    trace: Trace, candidate: Subject, reached: list[torch.Tensor]
) -> dict[Value, torch.Tensor]:
    """The same tensor, or else an equal one, by name if possible. The backward pass has `reached` some.

    A weight is left out if the candidate has others of its own. If it has none, it has left that
    weight without a gradient.
    """
    wanted = {value: own for value, own in trace.weights.items() if value.has_gradient}
    left, found = {id(own): own for own in reached}, {}
    for value, own in wanted.items():
        twin = own if id(own) in left or not own.is_leaf else candidate.tensors.get(str(value.key))
        if twin is own or twin is not None and _is_copy(twin, value.data):
            found[value] = twin
            left.pop(id(twin), None)
    # Equal weights, such as those of fresh norms, are told apart by the order of their names.
    named = [*trace.subject.tensors.values(), *candidate.tensors.values()]
    places = {id(own): at for at, own in enumerate(named)}
    for value in sorted(
        wanted.keys() - found.keys(), key=lambda own: places.get(id(wanted[own]), 0)
    ):
        equal = [own for own in left.values() if _is_copy(own, value.data)]
        if len(equal) == 1 or equal and all(id(own) in places for own in equal):
            found[value] = left.pop(id(min(equal, key=lambda own: places.get(id(own), 0))))
    return found if left else wanted | found


def _is_copy(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Either may be the other, rounded."""
    return a.shape == b.shape and (torch.equal(a, b.to(a)) or torch.equal(a.to(b), b))
