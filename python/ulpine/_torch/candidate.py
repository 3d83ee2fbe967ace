"""Runs the candidate, forward and backward."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.autograd.graph import Node, get_gradient_edge
from torch.overrides import TorchFunctionMode

from .._arrays import NARROW, Array, is_torch, name_of
from .._errors import Error
from .._nested import paired
from .calls import Calls
from .given import CandidateCalls
from .operators import autocast_device
from .state import as_torch, leaf, random_state, same_layout, undone
from .subject import Subject
from .trace import Arguments, Trace, eagerly, with_gradients
from .twins import twins
from .values import Value


class _AutocastProbe(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls = Calls(lambda _: None)
        self.found: dict[str, str] = {}

    def __torch_function__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if autocast_device() and is_torch(result) and name_of(result.dtype) in NARROW:
            self.found[self.calls.current.path] = name_of(result.dtype)
        return result


class Candidate:
    """A callable, or results that are computed already."""

    def __init__(self, candidate: Any, arguments: Arguments, trace: Trace) -> None:
        self.function, self.arguments, self.trace = candidate, arguments, trace
        self.subject = Subject(candidate if callable(candidate) else None)
        self.subject.align_with(trace.subject)

    def autocast_inside(self) -> dict[str, str]:
        """The type of any autocast that it turns on itself, by module. That takes one more run."""
        modules, probe = self.subject.modules.values(), _AutocastProbe()
        with with_gradients(self.trace.backward), undone(modules, self.trace.saved), eagerly():
            call = self.arguments.call(self.function, self._copies(self._leaves()))
            with probe.calls.watching(self.subject.watchable(True)), probe:
                call()
        return probe.found

    def other_types(self) -> dict[str, str]:
        """Of each of its weights whose type is not the reference's."""
        ours = {own.key: own.dtype for own in self.trace.weights}
        tensors = self.subject.tensors.items()
        return {
            name: name_of(own.dtype)
            for name, own in tensors
            if ours.get(name, own.dtype) != own.dtype
        }

    def run(
        self, cotangents: Mapping[str, Array], by_module: bool, is_eager: bool = False
    ) -> "Run":
        trace, backward = self.trace, bool(cotangents)
        calls = CandidateCalls(backward)
        watched = self.subject.watchable(is_eager) if by_module else {}
        watched = {path: own for path, own in watched.items() if trace.calls.counts[path]}
        with (
            with_gradients(backward),
            undone(self.subject.modules.values(), trace.saved),
            eagerly() if is_eager else nullcontext(),
        ):
            leaves = self._leaves()
            returned, written = self.function, {}
            if callable(self.function):
                tensors = self._copies(leaves)
                call = self.arguments.call(self.function, tensors)
                calls.root.inputs = calls.floats(tensors) if watched else {}
                with calls.watching(watched):
                    returned = call()
                written = {f"{name}.written": tensors[name] for name in trace.written}
            names = [name for name in trace.outputs if name not in written]
            outputs = paired(returned, names, "the candidate") if names else {}
            run = Run(
                outputs | {name: own for name, own in written.items() if name in trace.outputs},
                calls,
            )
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
        return {name: leaf(own) for name, own in wanted.items()}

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
        others = [own for own in reached if all(own is not known for known in leaves.values())]
        targets = {self.trace.inputs[name]: own for name, own in leaves.items()}
        targets |= twins(self.trace, self.subject, others)
        trained = {source: own for source, own in targets.items() if own.requires_grad}
        run.gradients = dict.fromkeys(targets)
        run.calls.forget_rewritten_views()
        hooks = list(run.calls.listen(nodes))
        try:
            if seeds and trained:
                found = _gradients(seeds, list(trained.values()), not callable(self.function))
                run.gradients.update(zip(trained, found, strict=True))
        finally:
            for hook in hooks:
                hook.remove()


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
