"""One run of the candidate, with the tensors and the gradients that pass between its modules."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.autograd.graph import Node, get_gradient_edge
from torch.overrides import TorchFunctionMode

from .._arrays import Array, is_torch, name_of
from .._errors import Error
from .._nested import paired
from .calls import Call, Calls
from .operators import autocast_device
from .state import as_torch, random_state, same_layout, undone
from .subject import Subject
from .trace import Arguments, Trace, eagerly, with_gradients
from .values import Value

Edge = tuple[Node, int]


@dataclass(eq=False)
class Given:
    """A tensor of the candidate, as it was when it entered or left a module."""

    data: torch.Tensor
    edge: Edge | None
    gradients: list[tuple["Call[Given] | None", torch.Tensor]] = field(default_factory=list)
    """What each reader sent back, in PyTorch's order of adding. A cotangent comes from no call."""


class CandidateCalls(Calls[Given]):
    def __init__(self, backward: bool) -> None:
        super().__init__(self._see)
        self.backward = backward
        self.seen: dict[tuple[int, int], tuple[torch.Tensor, Given]] = {}
        self.autocast: str | None = None
        self._times: list[int] = []
        self._calls = [self.root]

    def _see(self, tensor: torch.Tensor) -> Given:
        key = id(tensor), _version(tensor)
        if key not in self.seen:
            self.seen[key] = (
                tensor,
                Given(tensor.detach().clone(), _edge(tensor) if self.backward else None),
            )
        return self.seen[key][1]

    def switched(self) -> None:
        self.autocast = self.autocast or autocast_type()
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


def autocast_type() -> str | None:
    return (device := autocast_device()) and name_of(torch.get_autocast_dtype(device))


class _AutocastProbe(TorchFunctionMode):
    found: str | None = None

    def __torch_function__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.found = self.found or autocast_type()
        return func(*args, **kwargs or {})


class Candidate:
    """A callable, or results that are computed already."""

    def __init__(self, candidate: Any, arguments: Arguments, trace: Trace) -> None:
        self.function, self.arguments, self.trace = candidate, arguments, trace
        self.subject = Subject(candidate if callable(candidate) else None)
        self.subject.align_with(trace.subject)

    def autocast_inside(self) -> str | None:
        """The type of any autocast that it turns on itself. That takes one more run."""
        modules, backward = self.subject.modules.values(), self.trace.backward
        with with_gradients(backward), undone(modules, self.trace.saved), eagerly():
            call = self.arguments.call(self.function, self._copies(self._leaves()))
            with (probe := _AutocastProbe()):
                call()
        return probe.found

    def run(
        self, cotangents: Mapping[str, Array], by_module: bool, is_eager: bool = False
    ) -> "Run":
        trace, backward = self.trace, bool(cotangents)
        calls = CandidateCalls(backward)
        watched = self.subject.watchable(is_eager) if by_module else {}
        watched = {path: own for path, own in watched.items() if trace.calls.counts[path]}
        with with_gradients(backward), undone(self.subject.modules.values(), trace.saved):
            leaves = self._leaves()
            returned = self.function
            if callable(self.function):
                tensors = self._copies(leaves)
                call = self.arguments.call(self.function, tensors)
                calls.root.inputs = calls.floats(tensors) if watched else {}
                with calls.watching(watched):
                    returned = call()
            run = Run(paired(returned, list(trace.outputs), "the candidate"), calls)
            run.has_same_draws = trace.random_state in (None, random_state())
            _expect_shapes(run.outputs, trace.outputs)
            if watched:
                calls.root.outputs = calls.floats(run.outputs)
            if backward:
                self._go_back(run, cotangents, leaves)
        return run

    def _leaves(self) -> dict[str, torch.Tensor]:
        """What stands for each input that has a gradient."""
        inputs = self.arguments.tensors.items()
        wanted = {name: own for name, own in inputs if self.trace.inputs[name].has_gradient}
        if not callable(self.function):
            return {
                name: own for name, own in wanted.items() if is_torch(own) and own.requires_grad
            }
        return {name: _leaf(own) for name, own in wanted.items()}

    def _copies(self, leaves: dict[str, torch.Tensor]) -> dict[str, Any]:
        def copy(name: str, own: Any) -> Any:
            if name in leaves:
                return same_layout(leaves[name])
            return same_layout(own.detach()) if is_torch(own) else np.copy(own)

        return {name: copy(name, own) for name, own in self.arguments.tensors.items()}

    def _go_back(
        self, run: "Run", cotangents: Mapping[str, Array], leaves: dict[str, torch.Tensor]
    ) -> None:
        seeds: dict[torch.Tensor, torch.Tensor] = {}
        for name, cotangent in cotangents.items():
            if not is_torch(output := run.outputs[name]):
                raise Error("`backward=True` needs a candidate that gives tensors of PyTorch")
            run.seeds[name] = as_torch(cotangent).to(output.device, output.dtype)
            if output.requires_grad:
                seeds[output] = seeds.get(output, 0) + run.seeds[name]
            if given := run.calls.root.outputs.get(name):
                given.gradients.append((None, run.seeds[name]))
        if not seeds and not callable(self.function):
            raise Error(
                "the candidate's results have no autograd history: give the candidate as a callable, "
                "or as a dictionary that has its gradients too"
            )
        nodes = _nodes_behind([own.grad_fn or get_gradient_edge(own).node for own in seeds])
        reached = [node.variable for node in nodes if hasattr(node, "variable")]
        others = [own for own in reached if all(own is not leaf for leaf in leaves.values())]
        targets = {self.trace.inputs[name]: leaf for name, leaf in leaves.items()} | self._twins(
            others
        )
        run.calls.forget_rewritten_views()
        hooks = list(run.calls.listen(nodes))
        try:
            found: Any = [None] * len(targets)
            if seeds and targets:
                found = _gradients(seeds, list(targets.values()), not callable(self.function))
        finally:
            for hook in hooks:
                hook.remove()
        run.gradients = dict(zip(targets, found, strict=True))

    def _twins(self, reached: list[torch.Tensor]) -> dict[Value, torch.Tensor]:
        """For each trained weight, the candidate's: the same tensor, that of the same name, or an
        equal one. Unless the candidate has other weights, one that it lacks gets no gradient."""
        wanted = {value: own for value, own in self.trace.weights.items() if value.has_gradient}
        named, left = self.subject.tensors, {id(own): own for own in reached}
        twins: dict[Value, torch.Tensor] = {}
        for value, own in wanted.items():
            twin = own if id(own) in left or not own.is_leaf else named.get(str(value.key))
            if twin is not None and twin.shape == own.shape:
                twins[value] = twin
                left.pop(id(twin), None)
        # Equal weights, such as those of fresh norms, are told apart by the order of their names.
        declared = {
            id(own): at
            for at, own in enumerate([*self.trace.subject.tensors.values(), *named.values()])
        }
        for value in sorted(
            wanted.keys() - twins.keys(), key=lambda own: declared.get(id(wanted[own]), 0)
        ):
            equal = [own for own in left.values() if _is_copy(own, value.data)]
            if len(equal) == 1 or equal and all(id(own) in declared for own in equal):
                twins[value] = left.pop(id(min(equal, key=lambda own: declared.get(id(own), 0))))
        return {
            value: own
            for value, own in (twins if left else wanted | twins).items()
            if own.requires_grad
        }


@dataclass
class Run:
    outputs: dict[str, Any]
    calls: CandidateCalls
    seeds: dict[str, torch.Tensor] = field(default_factory=dict)
    gradients: dict[Value, torch.Tensor | None] = field(default_factory=dict)
    """For each input and weight whose gradient is judged."""
    has_same_draws: bool = True


def _gradients(
    seeds: dict[torch.Tensor, torch.Tensor], of: list[torch.Tensor], keeps_graph: bool
) -> Any:
    # PyTorch asks for the backward pass to run outside autocast.
    with torch.autocast(autocast_device() or "cpu", enabled=False):
        return torch.autograd.grad([*seeds], of, [*seeds.values()], keeps_graph, allow_unused=True)


def _leaf(given: Any) -> torch.Tensor:
    tensor = as_torch(given).detach()
    return (same_layout(tensor) if tensor.is_inference() else tensor).requires_grad_()


def _is_copy(tensor: torch.Tensor, original: torch.Tensor) -> bool:
    return tensor.shape == original.shape and torch.equal(tensor, original.to(tensor))


def _expect_shapes(outputs: dict[str, Any], meant: dict[str, Value]) -> None:
    for name, own in outputs.items():
        if tuple(own.shape) != meant[name].shape:
            raise Error(
                f"the candidate's `output/{name}` has shape {list(own.shape)}, but the reference's "
                f"has shape {list(meant[name].dims)}"
            )


def _nodes_behind(last: list[Node]) -> list[Node]:
    nodes, seen = list(dict.fromkeys(last)), set(last)
    for node in nodes:
        fresh = dict.fromkeys(
            own for own, _ in node.next_functions if own is not None and own not in seen
        )
        seen.update(fresh)
        nodes.extend(fresh)
    return nodes
