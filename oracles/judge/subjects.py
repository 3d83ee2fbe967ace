"""The PyTorch models that candidates come from. `oracles/tests/candidates` has their twins."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CLASSES = 10


class Net(nn.Module):
    """Keeps its named intermediates, and may have one fault planted in it."""

    input_shape: tuple[int, ...]

    def __init__(self, fault: str = "") -> None:
        super().__init__()
        self.fault = fault
        self.kept: dict[str, Tensor] = {}

    def named(self, name: str, x: Tensor) -> Tensor:
        self.kept[name] = x
        return x


def to_tf32(x: Tensor) -> Tensor:
    """Rounds to 11 bits, and passes the gradient straight through."""
    rounded = ((x.detach().float().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)
    return x + (rounded.to(x.dtype) - x).detach()


WRONG_LINEARS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "tf32_operands": lambda x, w, b: F.linear(to_tf32(x), to_tf32(w), b),
    "transposed_weight": lambda x, w, b: F.linear(x, w.T, b),
    "dropped_term": lambda x, w, b: F.linear(x[..., :-1], w[:, :-1], b),
}


class Mlp(Net):
    input_shape = (16, 200)

    def __init__(self, fault: str = "") -> None:
        super().__init__(fault)
        self.first, self.square = nn.Linear(200, 32), nn.Linear(32, 32)
        self.gate, self.out = nn.Linear(32, 24), nn.Linear(24, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = self.named("relu", self.named("first", self.first(x)).relu())
        linear = WRONG_LINEARS.get(self.fault, F.linear)
        x = self.named("square", linear(x, self.square.weight, self.square.bias))
        gate = self.named("gate", self.gate(self.named("tanh", x.tanh())))
        logits: Tensor = self.out(self.named("sigmoid", gate.sigmoid()))
        return logits


class Cnn(Net):
    input_shape = (4, 2, 8, 8)

    def __init__(self, fault: str = "") -> None:
        super().__init__(fault)
        self.conv1, self.norm1 = nn.Conv2d(2, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.conv2, self.norm2 = nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16)
        self.out = nn.Linear(64, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = self.named("norm1", self.norm1(self.named("conv1", self.conv1(x))))
        x = self.named("pool1", F.max_pool2d(self.named("relu", x.relu()), 2))
        x = self.named("norm2", self.norm2(self.named("conv2", self.conv2(x))))
        x = self.named("pool2", F.avg_pool2d(self.named("silu", F.silu(x)), 2))
        logits: Tensor = self.out(x.flatten(1))
        return logits


def gelu_with_tanh_backward(x: Tensor) -> Tensor:
    approximate = F.gelu(x, approximate="tanh")
    return F.gelu(x).detach() + (approximate - approximate.detach())


class Block(nn.Module):
    def __init__(self, epsilon: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(16, epsilon), nn.LayerNorm(16)
        self.q, self.k, self.v, self.mix = (nn.Linear(16, 16) for _ in range(4))
        self.up, self.down = nn.Linear(16, 32), nn.Linear(32, 16)

    def forward(self, x: Tensor, named: Callable[[str, Tensor], Tensor], gelu: Any) -> Tensor:
        h = named("normed1", self.norm1(x))
        projections = [("queries", self.q), ("keys", self.k), ("values", self.v)]
        q, k, v = (
            named(name, layer(h)).reshape(2, 6, 2, 8).transpose(1, 2) for name, layer in projections
        )
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        attended = named("attended", heads.transpose(1, 2).reshape(2, 6, 16))
        x = named("residual", x + named("mixed", self.mix(attended)))
        wide = named("wide", self.up(named("normed2", self.norm2(x))))
        return named("result", x + named("narrow", self.down(named("gelu", gelu(wide)))))


class Transformer(Net):
    input_shape = (2, 6, 16)

    def __init__(self, fault: str = "") -> None:
        super().__init__(fault)
        epsilons = [1e-6 if fault == "layer_norm_epsilon" else 1e-5, 1e-5]
        self.blocks = nn.ModuleList(Block(epsilon) for epsilon in epsilons)
        self.out = nn.Linear(16, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        for index, block in enumerate(self.blocks):
            is_wrong = self.fault == "gelu_backward" and index == 0
            gelu = gelu_with_tanh_backward if is_wrong else F.gelu
            x = block(x, lambda name, y, at=index: self.named(f"blocks.{at}.{name}", y), gelu)
        logits: Tensor = self.out(x).reshape(12, CLASSES)
        return logits


MODELS: dict[str, type[Net]] = {"mlp": Mlp, "cnn": Cnn, "transformer": Transformer}
