"""Runs the reference, and records what each of its operators means.

Operators are seen after autocast, and before PyTorch picks a device's kernels for them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import CheckpointFunction

from .._errors import UnsupportedError
from . import rules
from .calls import Calls
from .known import known
from .memory import Tensors, base_among
from .operators import (
    Invocation,
    autocast_device,
    decomposition,
    has_own_autocast,
    is_in_function,
    is_running,
    stops_gradient,
    tensors_among,
    users_line,
    without_autograd,
    without_fused_recurrences,
)
from .values import Emitter, Site, Value
from .writes import Writer

# These take values out of PyTorch, where nothing more can be recorded.
READING_OPERATORS = {"_local_scalar_dense", "equal", "allclose"}
READING_METHODS = {"numpy", "tolist", "data_ptr", "__array__", "__dlpack__"}


class Recorder(TorchDispatchMode):
    def __init__(self, tensors: Tensors, backward: bool, stores_steps: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tensors, self.backward, self.stores_steps = tensors, backward, stores_steps
        self.calls = _ReferenceCalls(self.value)
        self.devices: set[str] = set()
        self.has_drawn = False
        self.autocast: str | None = None
        """The device whose autocast was on when Python last called PyTorch."""
        self._is_paused = False
        self._count = 0
        self._outer: Site | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled under a recorder, and importing the compiler takes seconds."""
        return False

    @contextmanager
    def recording(self) -> Iterator[None]:
        with without_autograd(), _Methods(self), self:
            yield

    def value(self, tensor: torch.Tensor) -> Value:
        with self._paused():
            return self.tensors.value(tensor, Emitter(self._site("view")))

    def refuse_reading(self, how: str, tensors: Sequence[torch.Tensor]) -> None:
        if not self._is_paused and any(self.value(own).varies for own in tensors):
            self._refuse(self._site(how))

    def _refuse(self, site: Site) -> None:
        raise UnsupportedError(
            f"the reference's {site} takes data-dependent values out of PyTorch, where "
            "Ulpine cannot follow them. Keep them in tensors, and write a branch with `torch.where`"
        )

    def __torch_dispatch__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        call = Invocation(func, args, kwargs or {})
        if call.traits.name in READING_OPERATORS:
            self.refuse_reading("item", call.tensors())
        elif not self._is_paused:
            with self._paused():
                return self._record(call, self._site(call.traits.name))
        return call.dispatch()

    @contextmanager
    def _paused(self, is_paused: bool = True) -> Iterator[None]:
        before, self._is_paused = self._is_paused, is_paused
        try:
            yield
        finally:
            self._is_paused = before

    def _site(self, name: str) -> Site:
        """An operator that defines another one goes by the name of that one."""
        self._count += 1
        if self._outer:
            return replace(self._outer, number=self._count)
        return Site(name, self._count, self.calls.current, users_line())

    def _record(self, call: Invocation, site: Site) -> Any:
        if is_in_function() and self.backward and is_running(CheckpointFunction.forward):
            raise UnsupportedError(
                f"the reference's {site} is in a checkpoint: give it `use_reentrant=False`"
            )
        if call.traits.written:
            self.has_drawn |= call.traits.is_random and not call.traits.is_composite
            return Writer(
                self.tensors, Emitter(site), lambda own: self._inside(site, own.dispatch)
            ).write(call)
        rule = rules.find(call)
        if rule is None and call.traits.is_composite:
            # Attention with dropout is one kernel on most devices, and several steps in f32 here.
            is_kernel = call.traits.is_random and (operands := call.tensors())
            return self._decomposed(call, self._in_steps(site, operands[0]) if is_kernel else site)
        operands = [] if call.traits.reads_no_values else call.tensors()
        for own in call.statistics():
            operands = [other for other in operands if other is not own]
            self.tensors.forget(
                own, Emitter(site).refuse(own, "updates statistics that are then read")
            )
        given = {id(own): self.tensors.value(own, Emitter(site)) for own in operands}
        if call.has_shape_from(lambda own: not given[id(own)].is_settled):
            self._refuse(site)
        result = call.run()
        results = tensors_among(result)
        if results and all(results[0] is not own for own in operands):
            self.devices.add(results[0].device.type)
            self.has_drawn |= call.traits.is_random and not call.traits.is_composite
            emit = Emitter(site, results)
            for tensor, value in zip(results, self._values(call, emit, rule, given), strict=True):
                self._bind(tensor, value, base_among(tensor, operands), emit)
        return result

    def _values(
        self, call: Invocation, emit: Emitter, rule: rules.Rule | None, given: dict[int, Value]
    ) -> list[Value | None]:
        values = [known(call.traits, own, list(given.values()), emit) for own in emit.results]
        if None in values:
            with_values = call.mapped(lambda tensor: given.get(id(tensor)))
            meant = rule and rule(emit, *with_values.args, **with_values.kwargs)
            meant = meant or self._without_rule(call, emit)
            for at, value in enumerate(meant if isinstance(meant, list) else [meant]):
                values[at] = values[at] or value
        return values

    def _bind(
        self, tensor: torch.Tensor, value: Value | None, base: torch.Tensor | None, emit: Emitter
    ) -> None:
        value = value or emit.refuse(tensor, "has a result that Ulpine has no exact meaning for")
        if value.shape is None:
            value.shape = tuple(tensor.shape)
        value = emit.reshape(emit.cast(value, tensor.dtype), tensor.shape)
        value = emit.detach(value) if stops_gradient(tensor) else value
        if base is None:
            self.tensors.bind(tensor, value)
        else:
            self.tensors.bind_view(tensor, base, value)

    def _without_rule(self, call: Invocation, emit: Emitter) -> list[Value]:
        operands = call.tensors()
        views = [
            (own, base) for own in emit.results if (base := base_among(own, operands)) is not None
        ]
        if len(views) == len(emit.results):
            return [self.tensors.seen_through(view, base, emit) for view, base in views]
        if decomposition(call.operator) is None or call.traits.is_random:
            why = call.no_meaning()
            if any(not own.is_float and own.data is None for own in map(self.value, operands)):
                why = "is not supported for indices that depend on computed floats"
            return [emit.refuse(own, why) for own in emit.results]
        parts = tensors_among(self._decomposed(call, self._in_steps(emit.site, emit.results[0])))
        return [self.value(own) for own in parts[: len(emit.results)]]

    def _in_steps(self, site: Site, like: torch.Tensor) -> Site:
        is_narrow = self.stores_steps and like.dtype in (torch.bfloat16, torch.float16)
        return replace(site, steps_in=like.dtype) if is_narrow else site

    def _inside(self, site: Site, work: Callable[[], Any]) -> Any:
        """Records the operators that `work` calls."""
        outer, self._outer = self._outer, site
        try:
            with self._paused(False), without_autograd(), self:
                return work()
        finally:
            self._outer = outer

    def _decomposed(self, call: Invocation, site: Site) -> Any:
        steps, device = decomposition(call.operator), self.autocast
        assert steps is not None
        # Where autocast has passed an operator by, it would have met those inside it.
        if device and (has_own_autocast(call.operator, device) or not call.traits.is_composite):
            self.autocast = None
        if again := self.autocast:
            torch.set_autocast_enabled(again, True)
        try:
            with without_fused_recurrences(call):
                return self._inside(site, lambda: steps(*call.args, **call.kwargs))
        finally:
            self.autocast = device
            if again:
                torch.set_autocast_enabled(again, False)


class _Methods(TorchFunctionMode):
    """Sees what never reaches the dispatcher."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if (name := getattr(func, "__name__", "")) in READING_METHODS:
            self.recorder.refuse_reading(name, args[:1])
        if name == "__set__" and getattr(func.__self__, "__name__", "") == "data":
            raise UnsupportedError(
                "the reference assigns to a tensor's `data`: write `data.copy_(…)`"
            )
        self.recorder.autocast = autocast_device()
        return func(*args, **kwargs or {})


class _ReferenceCalls(Calls[Value]):
    def returned(self, output: Any, args: tuple[Any, ...]) -> Any:
        """A module that hands on its input gets a value of its own, since a candidate's may not."""
        is_input = isinstance(output, torch.Tensor) and any(output is own for own in args)
        return torch.ops.aten.alias(output) if is_input else output
