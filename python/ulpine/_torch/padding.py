"""Keeps the zeros that `nn.TransformerEncoder` gives for padding, when it needs no gradients.

It then drops the padded rows, but never while it is being recorded.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn import Module, TransformerEncoder
from torch.utils._python_dispatch import _disable_current_modes


class _Reached(Exception):
    """Ends a trial call, with what the first layer is given."""


@contextmanager
def with_padding_zeroed(modules: Iterable[Module], is_frozen: bool) -> Iterator[None]:
    """A recorded tensor never requires a gradient, so `is_frozen` says whether none would."""
    paddings: list[torch.Tensor | None] = []

    def enter(encoder: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        may_drop = is_frozen or not torch.is_grad_enabled()
        paddings.append(_dropped_rows(encoder, args, kwargs) if may_drop else None)

    def leave_last_layer(_: Module, __: object, output: torch.Tensor) -> torch.Tensor:
        padding = paddings.pop() if paddings else None
        return output if padding is None else output.masked_fill(padding, 0)

    with ExitStack() as hooks:
        for own in modules:
            if isinstance(own, TransformerEncoder) and own.layers:
                hooks.enter_context(own.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(own.layers[-1].register_forward_hook(leave_last_layer))
        yield


def _dropped_rows(
    encoder: TransformerEncoder, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> torch.Tensor | None:
    """The encoder itself decides, in a call that is not recorded and ends at its first layer."""

    def stop(_: Module, inputs: tuple[Any, ...]) -> None:
        raise _Reached(*inputs[:1])

    stopping = encoder.layers[0].register_forward_pre_hook(stop, prepend=True)
    with stopping, torch._C.DisableTorchFunction(), _disable_current_modes():
        try:
            encoder.forward(*args, **kwargs)
        except _Reached as reached:
            if reached.args and reached.args[0].is_nested:
                lengths = torch.tensor([len(own) for own in reached.args[0].unbind()])
                source = args[0] if args else kwargs["src"]
                return (torch.arange(source.shape[1]) >= lengths[:, None])[..., None].to(
                    source.device
                )
    return None
