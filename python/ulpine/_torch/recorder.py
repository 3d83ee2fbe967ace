"""Runs the reference, and records what each of its operators means.

Operators are seen after autocast, and before PyTorch picks a device's kernels for them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .._errors import UnsupportedError
from . import rules
from .calls import Calls
from .memory import Tensors, base_among
from .operators import Operator, decomposition, has_own_autocast, traits, users_line, without_writes
from .values import Emitter, Site, Value, constant

# These take values out of PyTorch, where nothing more can be recorded.
READING_OPERATORS = {"_local_scalar_dense", "equal", "allclose"}
READING_METHODS = {"numpy", "tolist", "data_ptr", "__array__", "__dlpack__"}


def described(site: Site) -> str:
    module = f" in `{site.call.path}`" if site.call.path else ""
    return f"`{site.name}`{module}" + (f", at {site.line[0]}:{site.line[1]}," if site.line else "")


class Recorder(TorchDispatchMode):
    """`outside` gives the value of a tensor that the run has not made. `keep` is told of such a
    value before its tensor is written to."""

    def __init__(
        self, outside: Callable[[torch.Tensor], Value], keep: Callable[[Value], None]
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tensors, self.calls, self.keep = Tensors(outside), _ReferenceCalls(self), keep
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
        with torch._C._AutoDispatchBelowAutograd(), _Methods(self), self:
            yield

    @contextmanager
    def paused(self, is_paused: bool = True) -> Iterator[None]:
        before, self._is_paused = self._is_paused, is_paused
        try:
            yield
        finally:
            self._is_paused = before

    def site(self, name: str) -> Site:
        """An operator that defines another one goes by the name of that one."""
        self._count += 1
        name, line = (self._outer.name, self._outer.line) if self._outer else (name, users_line())
        return Site(name, self._count, self.calls.current, line)

    def value(self, tensor: torch.Tensor) -> Value:
        with self.paused():
            return self.tensors.value(tensor, Emitter(self.site("view")))

    def refuse_reading(self, how: str, tensors: Sequence[torch.Tensor]) -> None:
        if not self._is_paused and any(self.value(own).varies for own in tensors):
            raise UnsupportedError(
                f"the reference takes computed values out of PyTorch: {described(self.site(how))} "
                "hides from Ulpine what is done with them. Keep them in tensors, and write a branch "
                "with `torch.where`"
            )

    def __torch_dispatch__(
        self, func: Operator, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, own = kwargs or {}, traits(func)
        if self._is_paused:
            return func(*args, **kwargs)
        if own.name in READING_OPERATORS:
            self.refuse_reading("item", _tensors((args, kwargs)))
            return func(*args, **kwargs)
        site = self.site(own.name)
        with self.paused():
            if own.written:
                return self._write(func, site, args, kwargs)
            rule = rules.find(func, args, kwargs)
            if rule is None and own.is_composite:
                return self._decomposed(func, site, args, kwargs)
            return self._compute(func, site, rule, args, kwargs)

    def _inside(self, site: Site, work: Callable[[], Any]) -> Any:
        """Records the operators that `work` calls."""
        outer, self._outer = self._outer, site
        try:
            with self.paused(False), self:
                return work()
        finally:
            self._outer = outer

    def _decomposed(self, func: Operator, site: Site, args: Any, kwargs: Any) -> Any:
        steps, device = decomposition(func), self.autocast
        assert steps is not None
        if device is None or has_own_autocast(func, device) or not traits(func).is_composite:
            self.autocast = None
            try:
                return self._inside(site, lambda: steps(*args, **kwargs))
            finally:
                self.autocast = device
        # Autocast has passed this operator by, and would have met those inside it.
        torch.set_autocast_enabled(device, True)
        try:
            return self._inside(site, lambda: steps(*args, **kwargs))
        finally:
            torch.set_autocast_enabled(device, False)

    def _compute(
        self, func: Operator, site: Site, rule: rules.Rule | None, args: Any, kwargs: Any
    ) -> Any:
        own = traits(func)
        is_fresh = own.reads_only_shapes or own.name in ("lift_fresh", "lift_fresh_copy")
        operands = [] if is_fresh else _tensors((args, kwargs))
        given = {id(tensor): self.tensors.value(tensor, Emitter(site)) for tensor in operands}
        result = func(*args, **kwargs)
        results = _tensors(result)
        if not results or any(results[0] is tensor for tensor in operands):
            return result
        self.devices.add(results[0].device.type)
        self.has_drawn |= own.is_random and (rule is None or own.name == "native_dropout")
        if "empty" in own.name:
            results[0].as_strided(
                (results[0].untyped_storage().nbytes() // results[0].itemsize,), (1,)
            ).zero_()

        emit = Emitter(site, results)
        values = [self._known(func, tensor, list(given.values())) for tensor in results]
        if None in values:
            meant = None
            if rule is not None:
                named = tree_map_only(
                    torch.Tensor, lambda tensor: given.get(id(tensor)), (args, kwargs)
                )
                meant = rule(emit, *named[0], **named[1])
            meant = self._meaning(func, emit, operands, args, kwargs) if meant is None else meant
            for at, value in enumerate(meant if isinstance(meant, list) else [meant]):
                values[at] = values[at] or value
        for tensor, found in zip(results, values, strict=True):
            value = found or emit.refuse(
                tensor, "has a result that Ulpine has no exact meaning for"
            )
            if value.shape is None:
                value.shape = tuple(tensor.shape)
            value = emit.reshape(emit.cast(value, tensor.dtype), tensor.shape)
            value = emit.detach(value) if _stops_gradients() else value
            if (base := base_among(tensor, operands)) is None:
                self.tensors.bind(tensor, value)
            else:
                self.tensors.bind_view(tensor, base, value)
        return result

    def _known(self, func: Operator, result: torch.Tensor, operands: list[Value]) -> Value | None:
        """`result` as a constant, if rounding has no say in it."""
        own = traits(func)
        if result.is_complex() or result.is_floating_point() and result.element_size() == 1:
            why = f"gives {result.dtype}, which is not supported"
            return Emitter(self.site(own.name)).refuse(result, why)
        if any(operand.refusal for operand in operands):
            return next(
                Value(**vars(operand) | _like(result)) for operand in operands if operand.refusal
            )
        if not operands or result.numel() == 0 and all(operand.is_settled for operand in operands):
            is_known = True
        elif result.is_floating_point():
            is_known = (
                own.is_random and not own.is_composite and not any(x.varies for x in operands)
            )
        elif own.name in ("isnan", "isinf", "isfinite"):
            is_known = bool((result == (own.name == "isfinite")).all())
        else:
            is_known = own.name == "native_dropout" or all(x.is_settled for x in operands)
        return constant(result.clone(), result.dtype) if is_known else None

    def _meaning(
        self, func: Operator, emit: Emitter, operands: list[torch.Tensor], args: Any, kwargs: Any
    ) -> list[Value]:
        """The values of the results of an operator that has no rule for these arguments."""
        bases = [base_among(tensor, operands) for tensor in emit.results]
        if all(base is not None for base in bases):
            views = zip(emit.results, bases, strict=True)
            return [
                self.tensors.seen_through(view, base, emit)
                for view, base in views
                if base is not None
            ]
        if decomposition(func) is None or traits(func).is_random:
            why = f"uses the operator `{func}`, which Ulpine has no exact meaning for"
            if any(not (x := self.value(own)).is_float and x.data is None for own in operands):
                why = "picks or counts by values that rounding can change, which is not supported"
            return [emit.refuse(tensor, why) for tensor in emit.results]
        parts = _tensors(self._decomposed(func, emit.site, args, kwargs))
        return [self.value(part) for part in parts[: len(emit.results)]]

    def _write(self, func: Operator, site: Site, args: Any, kwargs: Any) -> Any:
        """Makes of an operator that writes one that does not, and a copy."""
        own, plain, emit = traits(func), without_writes(func), Emitter(site)
        targets = _tensors(
            [args[at] if at < len(args) else kwargs.get(name) for at, name in own.written]
        )
        rest = {
            key: value for key, value in kwargs.items() if all(key != x for _, x in own.written)
        }
        if torch.Tag.inplace_view in func.tags:
            return self._reinterpret(func, site, plain, args, kwargs)
        for target in targets:
            self.keep(self.tensors.source_of(target))
        if own.name == "copy_":
            source = (
                self.tensors.value(args[1], emit) if isinstance(args[1], torch.Tensor) else args[1]
            )
            func(*args, **kwargs)
            value = emit.stored(source, args[0].dtype)
            if not value.is_float and (not isinstance(source, Value) or source.is_settled):
                value = constant(args[0].clone(), args[0].dtype)
            value = emit.expand(
                emit.reshape(value, value.dims[-args[0].dim() or len(value.dims) :]), args[0].shape
            )
            self._store(args[0], value, emit)
            return args[0]
        if plain is not None and (traits(plain).is_composite or not own.is_random):
            results = _tensors(self._inside(site, lambda: plain(*args, **rest)))
            for target, result in zip(targets, results, strict=False):
                if target.shape != result.shape:
                    self.tensors.bind(
                        target.resize_(result.shape), constant(target.zero_().clone(), target.dtype)
                    )
                self._write(torch.ops.aten.copy_.default, site, (target, result), {})
            return (
                tuple(targets)
                if len(func._schema.returns) > 1
                else targets[0]
                if func._schema.returns
                else None
            )
        others = [x for x in _tensors((args, kwargs)) if all(x is not target for target in targets)]
        is_drawn = own.is_random and not any(self.value(x).varies for x in others)
        self.has_drawn |= is_drawn
        result = func(*args, **kwargs)
        why = f"uses the operator `{func}`, which Ulpine has no exact meaning for"
        for target in targets:
            self._store(
                target,
                constant(target.clone(), target.dtype) if is_drawn else emit.refuse(target, why),
                emit,
            )
        for fresh in _tensors(result):
            if all(fresh is not target for target in targets):
                self.tensors.bind(fresh, emit.refuse(fresh, why))
        return result

    def _store(self, target: torch.Tensor, value: Value, emit: Emitter) -> None:
        if target.numel() > 0:
            stops = _stops_gradients()
            self.tensors.write(target, emit.detach(value) if stops else value, emit, stops)

    def _reinterpret(
        self, func: Operator, site: Site, plain: Operator | None, args: Any, kwargs: Any
    ) -> Any:
        """For an operator such as `unsqueeze_`, which changes how its tensor sees its memory."""
        view = plain and self._inside(site, lambda: plain(*args, **kwargs))
        result, emit = func(*args, **kwargs), Emitter(site)
        if view is None or base_among(view, [args[0]]) is None:
            self.tensors.bind(args[0], emit.refuse(args[0], "changes a tensor's memory"))
        else:
            self.tensors.bind_view(args[0], view, self.value(view))
        return result


def _like(tensor: torch.Tensor) -> dict[str, Any]:
    return {"dtype": tensor.dtype, "shape": tuple(tensor.shape)}


def _tensors(nested: object) -> list[torch.Tensor]:
    if isinstance(nested, torch.Tensor):
        return [nested]
    return [own for own in tree_leaves(nested) if isinstance(own, torch.Tensor)]


def _stops_gradients() -> bool:
    """In the `forward` of an `autograd.Function` both modes are off, and its formula is meant."""
    is_in_function = not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
    return not torch.is_grad_enabled() and not is_in_function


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
        self.recorder.autocast = autocast_device()
        return func(*args, **kwargs or {})


def autocast_device() -> str | None:
    if not torch._C._is_any_autocast_enabled():
        return None
    return next(
        (own for own in ("cuda", "cpu", "xpu", "mps") if torch.is_autocast_enabled(own)), None
    )


class _ReferenceCalls(Calls[Value]):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.value)
        self.recorder = recorder

    def returned(self, output: Any, args: tuple[Any, ...]) -> Any:
        """A module that hands on its input gets a value of its own, since a candidate's may not."""
        if not isinstance(output, torch.Tensor) or all(output is not arg for arg in args):
            return output
        return torch.ops.aten.alias(output)
