"""One recorded run of the reference."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from .._arrays import is_torch, name_of
from .._errors import Error, UnsupportedError
from .._nested import by_name, tensors_in, unused
from .memory import Tensors
from .padding import with_padding_zeroed
from .recorder import Recorder
from .state import Saved, as_torch, copied, leaf, random_state, same_layout, undone
from .subject import Subject
from .values import Emitter, Value, constant


def eagerly() -> AbstractContextManager[Any]:
    """Runs compiled functions as they were written, in every thread. So it belongs inside `undone`."""
    return (
        torch.compiler.set_stance("force_eager")
        if "torch._dynamo" in sys.modules
        else nullcontext()
    )


def with_gradients(backward: bool) -> AbstractContextManager[Any]:
    return torch.inference_mode(False) if backward else nullcontext()


class Arguments:
    """The user's arguments, and the names of the tensors in them."""

    def __init__(
        self, reference: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ):
        self.args, self.kwargs = args, kwargs
        forward = reference.forward if isinstance(reference, torch.nn.Module) else reference
        found = tensors_in(by_name(forward, args) | kwargs)
        firsts = {id(own): name for name, own in reversed(found.items())}
        self.tensors = {name: own for name, own in found.items() if firsts[id(own)] == name}
        self._shared = [own for own in (*args, *kwargs.values()) if callable(own)]

    def differentiated(self) -> list[str]:
        """The floats that require a gradient, or all floats if none does."""
        floats = [name for name, own in self.tensors.items() if "float" in str(own.dtype)]
        return [
            name for name in floats if getattr(self.tensors[name], "requires_grad", False)
        ] or floats

    def call(self, function: Callable[..., Any], tensors: dict[str, Any]) -> Callable[[], Any]:
        """`function` on a copy of the arguments that has these `tensors`."""
        replaced = {id(own): own for own in self._shared}
        replaced |= {id(self.tensors[name]): own for name, own in tensors.items()}
        args, kwargs = copied((self.args, self.kwargs), replaced, lambda own: own.detach().clone())
        return lambda: function(*args, **kwargs)


class Trace:
    """`is_trained` says which weights get a gradient, if there is a `backward` pass.

    With `stores_steps`, an operator that is defined in f32 steps has them in its own type, as the
    least accurate sound kernel has.
    """

    def __init__(
        self,
        reference: Callable[..., Any],
        arguments: Arguments,
        backward: bool,
        stores_steps: bool,
        is_trained: Callable[[torch.Tensor], bool] = lambda weight: weight.requires_grad,
        differentiates_inputs: bool = True,
    ) -> None:
        self.subject, self.saved, self.backward = Subject(reference), Saved(), backward
        self.inputs: dict[str, Value] = {}
        self.weights: dict[Value, torch.Tensor] = {}
        self._is_trained = is_trained if backward else lambda _: False
        self._names = {id(own): name for name, own in self.subject.tensors.items()}
        self._keys = {str(name) for name in arguments.tensors}
        recorder = Recorder(Tensors(self._outside, self._keep), backward, stores_steps)

        differentiated = arguments.differentiated() if backward and differentiates_inputs else []
        with with_gradients(backward), undone(self.subject.modules.values(), self.saved):
            tensors = {}
            for name, given in arguments.tensors.items():
                data = as_torch(given).detach().to_dense()
                self.inputs[name] = self._source(data, f"input/{name}", name in differentiated)
                tensors[name] = same_layout(leaf(data) if self.inputs[name].has_gradient else data)
                recorder.tensors.bind(tensors[name], self.inputs[name])
            run = arguments.call(reference, tensors)
            is_frozen = not backward and not any(
                own.requires_grad for own in self.subject.tensors.values()
            )
            with (
                eagerly(),
                recorder.calls.watching(self.subject.watchable(True)),
                with_padding_zeroed(self.subject.modules.values(), is_frozen),
                recorder.recording(),
            ):
                returned = run()
            self.random_state = random_state() if recorder.has_drawn else None
            found = tensors_in(returned).items()
            self.outputs = {name: recorder.value(own) for name, own in found if is_torch(own)}
            self.returned = {name: own.detach() for name, own in found if is_torch(own)}
            written = {name: recorder.value(own) for name, own in tensors.items()}
        # What it has written to an argument is a result too, unless it has returned just that.
        self.written = {
            name: Emitter(own.site).detach(own) if own.site else own
            for name, own in written.items()
            if own is not self.inputs[name] and own not in self.outputs.values()
        }
        if not self.outputs and not self.written:
            raise Error(
                f"the reference gives no tensor of PyTorch, but a {type(returned).__name__}"
            )
        for output in (*self.outputs.values(), *self.written.values()):
            if output.refusal:
                raise UnsupportedError(f"the reference's {output.site} {output.refusal}")
        self.calls, self.devices = recorder.calls, recorder.devices
        self.calls.root.inputs = {name: own for name, own in self.inputs.items() if own.varies}

    @staticmethod
    def _source(data: torch.Tensor, key: str, has_gradient: bool) -> Value:
        if not data.is_floating_point() and not data.is_complex() or data.numel() == 0:
            return constant(data, data.dtype)
        return Value(
            data.dtype, tuple(data.shape), data, key, varies=True, has_gradient=has_gradient
        )

    def _outside(self, tensor: torch.Tensor) -> Value:
        """A parameter is read in place. Anything else is copied, since the candidate may write to it."""
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        data = tensor.detach() if is_parameter else self.saved.save(tensor)
        name = unused(self._names.get(id(tensor), f"captured.{len(self.weights)}"), self._keys)
        self._keys.add(name)
        value = self._source(data, name, self._is_trained(tensor))
        self.weights[value] = tensor
        return value

    def _keep(self, value: Value) -> None:
        if value in self.weights:
            value.data = self.saved.save(self.weights[value])

    def take_writes_as_outputs(self) -> None:
        self.outputs |= {f"{name}.written": own for name, own in self.written.items()}

    def seeded(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """The shape and the type of each output that has a gradient."""
        outputs = self.outputs.items()
        return {name: (own.dims, name_of(own.dtype)) for name, own in outputs if own.has_gradient}
