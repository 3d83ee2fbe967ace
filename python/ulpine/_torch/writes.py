"""Makes of an operator that writes to a tensor one that does not, and a copy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .memory import Tensors, base_among
from .operators import Invocation, tensors_among, with_autograd
from .values import Emitter, Value, constant


@dataclass
class Writer:
    tensors: Tensors
    emit: Emitter
    record: Callable[[Invocation], Any]

    def write(self, call: Invocation) -> Any:
        plain, targets = call.without_writes(), call.targets()
        if torch.Tag.inplace_view in call.operator.tags:
            return self._change_view(call, plain)
        for target in targets:
            self.tensors.before_write(target)
        if call.traits.name == "copy_":
            return self._copy(call.args[0], call.args[1])
        if plain is None or call.traits.is_random and not plain.traits.is_composite:
            return self._draw_or_refuse(call)
        for target, result in zip(targets, tensors_among(self.record(plain)), strict=False):
            if target.shape != result.shape:
                zeros = target.resize_(result.shape).zero_()
                self.tensors.bind(target, constant(zeros.clone(), target.dtype))
            self._copy(target, result)
        returns = len(call.operator._schema.returns)
        return tuple(targets) if returns > 1 else targets[0] if returns else None

    def _copy(self, target: torch.Tensor, source: Any) -> torch.Tensor:
        emit = self.emit
        given = self.tensors.value(source, emit) if isinstance(source, torch.Tensor) else source
        with with_autograd():
            target.copy_(source)
        if not target.is_floating_point() and (not isinstance(given, Value) or given.is_settled):
            value = constant(target.clone(), target.dtype)
        else:
            value = emit.stored(given, target.dtype)
            own_axes = value.dims[max(0, len(value.dims) - target.dim()) :]
            value = emit.expand(emit.reshape(value, own_axes), target.shape)
        self._store(target, value)
        return target

    def _store(self, target: torch.Tensor, value: Value) -> None:
        if target.numel() > 0:
            self.tensors.write(target, value, self.emit)

    def _draw_or_refuse(self, call: Invocation) -> Any:
        targets = call.targets()
        others = [own for own in call.tensors() if all(own is not target for target in targets)]
        varies = any(self.tensors.value(own, self.emit).varies for own in others)
        is_drawn, result = call.traits.is_random and not varies, call.run()
        for own in tensors_among(result):
            if all(own is not target for target in targets):
                self.tensors.bind(own, self.emit.refuse(own, call.no_meaning()))
        for own in targets:
            drawn = constant(own.clone(), own.dtype) if is_drawn else None
            self._store(own, drawn or self.emit.refuse(own, call.no_meaning()))
        return result

    def _change_view(self, call: Invocation, plain: Invocation | None) -> Any:
        """For an operator such as `unsqueeze_`, which changes how its tensor sees its memory."""
        tensor, view = call.args[0], self.record(plain) if plain else None
        result = call.run()
        if view is None or base_among(view, [tensor]) is None:
            self.tensors.bind(tensor, self.emit.refuse(tensor, call.no_meaning()))
        else:
            self.tensors.bind_view(tensor, view, self.tensors.value(view, self.emit))
        return result
