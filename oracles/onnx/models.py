"""Exports small PyTorch models to ONNX, with inputs and PyTorch's own results in f64.

    models.py FOLDER [--legacy] [NAME...]

Each model gets FOLDER/NAME with `model.onnx`, `INPUT.npy` for each input, `cotangent.npy`, and
`reference.safetensors`. That has the run folder's keys: the output, and the gradients of
Σ cotangent · output by the float inputs and by each parameter that the file holds, or transposes.

The exporter folds batch norms into weights and rounds constants to f32. So the file's exact values
differ from the reference by a few f32 roundings, even in f64.
"""

import argparse
import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

Case = tuple[nn.Module, dict[str, Tensor]]
WIDTH, HEADS, TOKENS, VOCABULARY = 16, 4, 6, 23


def mlp() -> Case:
    layers = [nn.Linear(12, 16), nn.ReLU(), nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 5)]
    return nn.Sequential(*layers), {"x": torch.randn(3, 12)}


def cnn() -> Case:
    model = nn.Sequential(
        *[nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(4, 6, 3), nn.BatchNorm2d(6), nn.ReLU(), nn.AvgPool2d(2)],
        *[nn.Flatten(), nn.Linear(24, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 5)],
    )
    return model, {"x": torch.randn(2, 1, 12, 12)}


class Residual(nn.Module):
    def __init__(self, channels: int, out: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *[nn.Conv2d(channels, out, 3, stride, 1, bias=False), nn.BatchNorm2d(out), nn.ReLU()],
            *[nn.Conv2d(out, out, 3, 1, 1, bias=False), nn.BatchNorm2d(out)],
        )
        projection = [nn.Conv2d(channels, out, 1, stride, bias=False), nn.BatchNorm2d(out)]
        self.shortcut = nn.Sequential(*(projection if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


def resnet() -> Case:
    model = nn.Sequential(
        *[nn.Conv2d(3, 4, 7, 2, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU()],
        *[nn.MaxPool2d(3, 2, 1), Residual(4, 4, 1), Residual(4, 8, 2)],
        *[nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)],
    )
    return model, {"x": torch.randn(2, 3, 16, 16)}


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 32, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        hidden: Tensor = self.layers(x, src_key_padding_mask=padding)
        return hidden


def encoder() -> Case:
    padding = torch.arange(TOKENS) >= torch.tensor([[TOKENS], [3]])
    return Encoder(), {"x": torch.randn(2, TOKENS, WIDTH), "padding": padding}


def by_heads(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:2], -1, WIDTH // HEADS).transpose(1, 2)


class GptBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 32), nn.GELU("tanh"), nn.Linear(32, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = map(by_heads, self.qkv(self.norm(x)).split(WIDTH, -1))
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        y: Tensor = x + self.mlp(x)
        return y


class Gpt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(8, WIDTH)
        self.blocks = nn.Sequential(GptBlock(), GptBlock(), nn.LayerNorm(WIDTH))
        # Not tied to `tokens`: the exporter would store a copy, which splits the gradient.
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions(torch.arange(ids.shape[1]))
        logits: Tensor = self.head(self.blocks(x))
        return logits


def gpt() -> Case:
    return Gpt(), {"ids": torch.randint(VOCABULARY, (2, TOKENS))}


class RmsNorm(nn.Module):
    """As Llama's own code spells it."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.weight


def rotated(x: Tensor) -> Tensor:
    positions, half = torch.arange(x.shape[2], dtype=x.dtype), x.shape[3] // 2
    angles = positions[:, None] * 10000 ** -(torch.arange(half, dtype=x.dtype) / half)
    angles = torch.cat([angles, angles], -1)
    return x * angles.cos() + torch.cat([-x[..., half:], x[..., :half]], -1) * angles.sin()


class Llama(nn.Module):
    """RMS norms, rotary positions, two heads of queries for each of keys, and SwiGLU."""

    def __init__(self) -> None:
        super().__init__()
        self.before, self.between = RmsNorm(), RmsNorm()
        self.q, self.k, self.v, self.out, self.gate, self.up = (
            nn.Linear(WIDTH, out, bias=False) for out in [WIDTH, 8, 8, WIDTH, 32, 32]
        )
        self.down = nn.Linear(32, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        h = self.before(x)
        q, k, v = (by_heads(layer(h)) for layer in [self.q, self.k, self.v])
        k, v = (shared.repeat_interleave(2, 1) for shared in [rotated(k), v])
        mixed = functional.scaled_dot_product_attention(rotated(q), k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        h = self.between(x)
        y: Tensor = x + self.down(functional.silu(self.gate(h)) * self.up(h))
        return y


def llama() -> Case:
    return Llama(), {"x": torch.randn(2, TOKENS, WIDTH)}


MODELS: dict[str, Callable[[], Case]] = {
    make.__name__: make for make in [mlp, cnn, resnet, encoder, gpt, llama]
}


def export(name: str, folder: Path, legacy: bool = False) -> None:
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    # The exporter would drop or merge parameters that start as zeros, ones or copies.
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.1 * torch.randn_like(tensor)
    model.eval()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    arguments, names = tuple(inputs.values()), list(inputs)
    torch.onnx.export(
        model,
        arguments,
        path,
        input_names=names,
        output_names=["y"],
        dynamo=not legacy,
        verbose=False,
    )

    wide = copy.deepcopy(model).double()
    floats = {
        key: x.double().requires_grad_() for key, x in inputs.items() if x.is_floating_point()
    }
    y = wide(*(inputs | floats).values())
    cotangent = torch.randn(y.shape)
    y.backward(cotangent.double())
    reference = {"output/y": y.detach()} | {
        f"grad/input/{key}": x.grad for key, x in floats.items()
    }
    stored = {
        own.name: onnx.numpy_helper.to_array(own) for own in onnx.load(path).graph.initializer
    }
    for key, weight in wide.named_parameters():
        # The exporter stores most matrices transposed, under new names.
        for own, matrix in stored.items() if weight.ndim == 2 else []:
            if weight.grad is not None and np.array_equal(matrix.T, weight.detach()):
                reference[f"grad/{own}"] = weight.grad.T
        if key in stored and np.array_equal(stored[key], weight.detach()):
            reference[f"grad/{key}"] = weight.grad
    save_file(
        {key: x.contiguous() for key, x in reference.items() if x is not None},
        folder / "reference.safetensors",
    )
    for key, x in (inputs | {"cotangent": cotangent}).items():
        np.save(folder / f"{key}.npy", x.numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--legacy", action="store_true", help="use the TorchScript exporter")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        export(name, arguments.folder / name, arguments.legacy)


if __name__ == "__main__":
    main()
