"""The ways to run PyTorch, each with the profile that is meant to cover it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Precision:
    profile: str
    dtype: torch.dtype = torch.float32
    # Whether `torch.autocast` chooses the operations that are in `dtype`. Otherwise all are.
    is_mixed: bool = False

    def select(self) -> None:
        """Only `f32` and `tf32` change a flag from its default."""
        torch.backends.cuda.matmul.allow_tf32 = self.profile == "tf32"
        torch.backends.cudnn.allow_tf32 = self.profile != "any-order"

    def autocast(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, self.dtype if self.is_mixed else None, self.is_mixed)

    def forward(self, net: nn.Module, x: Tensor) -> Tensor:
        """The model gets copies of the f32 weights. Batch norms stay in f32, as is usual."""
        dtype = torch.float32 if self.is_mixed else self.dtype
        copies = {
            key: weight.to(dtype)
            for name, layer in net.named_modules()
            if not isinstance(layer, nn.BatchNorm2d)
            for key, weight in layer.named_parameters(name, recurse=False)
        }
        y: Tensor = torch.func.functional_call(net, copies, x.to(dtype))
        return y


PRECISIONS = {
    "f32": Precision("any-order"),
    "cuda": Precision("cuda"),
    "tf32": Precision("tf32"),
    "bf16": Precision("bf16", torch.bfloat16),
    "f16": Precision("f16", torch.float16),
    "autocast-bf16": Precision("bf16", torch.bfloat16, is_mixed=True),
    "autocast-f16": Precision("f16", torch.float16, is_mixed=True),
}
