"""Tensor operations, convolution, pooling and attention in f64, for tests/tests/architectures.

The cases here mirror those of `operations.rs` and `layers.rs` there, name for name.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from make_fixtures import FIXTURE, main, uniform
from torch import Tensor, nn
from torch.nn import functional

# 0 is padding: the first row starts with it, and the second is nothing else.
IDS = torch.tensor([[0, 2, 2], [0, 0, 0], [1, 3, 0]])
KEYS_SEEN = (IDS != 0)[:, None, None, :]
PAST = torch.ones(3, 3, dtype=torch.bool).tril()


@dataclass
class Case:
    """A function of two tensors with these shapes, and of the parameters that it names."""

    function: Callable[[Tensor, Tensor], Tensor]
    a: tuple[int, ...]
    b: tuple[int, ...] = (3,)
    ties: bool = False
    params: dict[str, Tensor] = field(default_factory=dict)


def draw(seed: str, *shape: int) -> Tensor:
    return uniform(seed, *shape).float().double()


def randomized(module: nn.Module) -> nn.Module:
    for name, param in module.named_parameters():
        param.data = draw(name, *param.shape)
    return module


def split_heads(x: Tensor, heads: int) -> Tensor:
    return torch.unflatten(x, -1, (heads, -1)).transpose(1, 2)


def rotary(x: Tensor, base: float, start: int) -> Tensor:
    """A rotation of complex numbers, whose real parts are the first half of the features."""
    positions, features = x.shape[-2:]
    frequencies = base ** (-torch.arange(0.0, features, 2) / features)
    angles = torch.outer(torch.arange(float(positions)) + start, frequencies)
    turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1)


def comparison(compare: Callable[[Tensor, Tensor], Tensor]) -> Case:
    return Case(lambda a, b: torch.where(compare(a, b), a * 3, b), (3, 8), (8,), ties=True)


def attention(mask: Tensor | None, keys: int = 3, causal: bool = False) -> Case:
    def attend(a: Tensor, b: Tensor) -> Tensor:
        k, v = b[..., :3], b[..., 3:]
        return functional.scaled_dot_product_attention(a, k, v, mask, is_causal=causal)

    return Case(attend, (3, 2, 3, 3), (3, 2, keys, 5))


def grouped(a: Tensor, b: Tensor) -> Tensor:
    k, v = b[..., :3], b[..., 3:]
    return functional.scaled_dot_product_attention(a, k, v, is_causal=True, enable_gqa=True)


def by_order(a: Tensor, b: Tensor) -> Tensor:
    values, order = a.sort(stable=True)
    return torch.where(order == 2, values, b.gather(1, order))


def decaying_sums(a: Tensor, _: Tensor) -> Tensor:
    sums = list(a.unbind(1))
    for at in range(1, len(sums)):
        sums[at] = sums[at - 1] / 2 + sums[at]
    return torch.stack(sums, 2)


def operations() -> dict[str, Case]:
    literal = torch.tensor([0.5, -0.1, 3.0])
    return {
        "batched_matmul": Case(torch.matmul, (3, 2, 2, 4), (3, 2, 4, 3)),
        "batched_matmul_transposed": Case(lambda a, b: a @ b.mT, (3, 2, 4), (3, 5, 4)),
        "matmul_transposed": Case(lambda a, b: a @ b.T, (3, 2, 4), (5, 4)),
        "transpose": Case(lambda a, b: a.mT, (3, 2, 4)),
        "swap_axes": Case(lambda a, b: a.swapaxes(0, 2), (3, 2, 4, 2)),
        "permute": Case(lambda a, b: a.permute(2, 0, 3, 1), (3, 2, 4, 2)),
        "squeeze": Case(lambda a, b: a.squeeze(1) * b.unsqueeze(1), (3, 1, 4)),
        "concat": Case(lambda a, b: torch.cat([a, b, a], 1), (3, 2, 2), (3, 3, 2)),
        "concat_rows": Case(lambda a, b: torch.cat([a, b]), (3, 2), (1, 2)),
        "slice": Case(lambda a, b: a[:, 1:4], (3, 5, 2)),
        "narrow": Case(lambda a, b: a[2:5], (6, 2)),
        "split_heads": Case(lambda a, b: split_heads(a, 2), (3, 2, 6)),
        "merge_heads": Case(lambda a, b: (a @ a.mT @ a).transpose(1, 2).flatten(2), (3, 2, 2, 3)),
        "gather_rows": Case(lambda a, b: a[IDS], (5, 2)),
        "gather_inner": Case(lambda a, b: a[:, IDS], (2, 4, 2)),
        "gather_last": Case(lambda a, b: a[:, IDS], (2, 4)),
        "greater": comparison(torch.gt),
        "less": comparison(torch.lt),
        "at_least": comparison(torch.ge),
        "at_most": comparison(torch.le),
        "equals": comparison(torch.eq),
        "logic": comparison(lambda a, b: (a > 0) & ~(b < 0) | (a == -1)),
        "equal_indices": Case(lambda a, b: torch.where(IDS == 2, 0.1, a), (3, 3)),
        "causal_mask": Case(lambda a, b: a.tril(), (3, 4)),
        "literal": Case(lambda a, b: a * literal, (2, 3)),
        "positions": Case(lambda a, b: a[torch.arange(3)] * torch.arange(3), (4,)),
        "minimum": Case(torch.minimum, (3, 8), (8,), ties=True),
        "sum_along": Case(lambda a, b: a.sum(1), (3, 5, 2)),
        "mean_along": Case(lambda a, b: a.mean(0), (3, 5, 2)),
        "variance": Case(lambda a, b: a.var(2, correction=0), (3, 2, 5)),
        "unbiased_variance": Case(lambda a, b: a.var(1), (3, 5, 2)),
        "top_k": Case(
            lambda a, b: a.topk(3).values * b.gather(1, a.topk(3).indices), (3, 7), (3, 7)
        ),
        "sort": Case(by_order, (3, 5), (3, 5), ties=True),
        "argmax_rows": Case(lambda a, b: b[a.argmax(-1)], (3, 2, 5), (5, 2), ties=True),
        "scatter_add": Case(
            lambda a, b: a.new_zeros(3, 3).scatter_add(1, b.argmax(-1), a), (3, 4), (3, 4, 2)
        ),
        "max_along": Case(lambda a, b: a.max(1).values, (3, 11, 2), ties=True),
        "max_along_last": Case(lambda a, b: a.max(1).values, (3, 6), ties=True),
        "max_along_one": Case(lambda a, b: a.max(1).values, (3, 1)),
        "rotary": Case(lambda a, b: rotary(a, 10_000, 5), (3, 2, 6)),
        "attention": attention(None, keys=4),
        "attention_causal": attention(None, keys=4, causal=True),
        "attention_after_cache": attention(torch.ones(3, 5, dtype=torch.bool).tril(2), keys=5),
        "attention_grouped": Case(grouped, (3, 6, 2, 3), (3, 2, 2, 5)),
        "stack": Case(decaying_sums, (3, 5, 2)),
        "attention_padding": attention(KEYS_SEEN),
        "attention_causal_padding": attention(KEYS_SEEN & PAST),
        "attention_allowing": attention(~PAST),
        "attention_allowing_each": attention(KEYS_SEEN & KEYS_SEEN.mT & ~PAST),
    }


def layer(module: nn.Module, *shape: int, ties: bool = False) -> Case:
    params: dict[str, Tensor] = dict(randomized(module).named_parameters())
    return Case(lambda a, b: module(a), shape, ties=ties, params=params)


def twice(module: nn.Module) -> Case:
    """A recurrent layer, from the state that it has left on the same input."""
    return replace(layer(module, 3, 3, 2), function=lambda a, b: module(a, module(a)[1])[0])


def unpack(module: nn.Module) -> tuple[dict[str, Tensor], Callable[[], dict[str, Tensor]]]:
    """The parameters under Ulpine's names, and a function that packs them as `module` has them."""
    params: dict[str, Tensor] = {}
    parts: dict[str, list[Tensor]] = {}
    for name, param in randomized(module).named_parameters():
        ours = name.replace("self_attn", "attn").replace("out_proj", "out")
        names = list(dict.fromkeys(ours.replace("in_proj_", f"{part}.") for part in "qkv"))
        parts[name] = [part.clone().requires_grad_() for part in param.data.chunk(len(names))]
        params |= zip(names, parts[name], strict=True)
    return params, lambda: {name: torch.cat(each) for name, each in parts.items()}


def multi_head(keys: int | None, **masks: Tensor) -> Case:
    """Attends to `b`, with that many keys, or else to `a` itself."""
    module = nn.MultiheadAttention(4, 2, batch_first=True)
    params, packed = unpack(module)

    def attend(a: Tensor, b: Tensor) -> Tensor:
        memory = b if keys else a
        options = {"need_weights": False, **masks}
        y: Tensor = torch.func.functional_call(module, packed(), (a, memory, memory), options)[0]
        return y

    return Case(attend, (3, 2 if keys else 3, 4), (3, keys or 1, 4), params=params)


def multi_head_rotary() -> Case:
    params, _ = unpack(nn.MultiheadAttention(8, 2))

    def project(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, params[f"{name}.weight"], params[f"{name}.bias"])

    def attend(a: Tensor, b: Tensor) -> Tensor:
        q, k, v = (split_heads(project(name, a), 2) for name in "qkv")
        q, k = rotary(q, 100, 0), rotary(k, 100, 0)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return project("out", y.transpose(1, 2).flatten(2))

    return Case(attend, (3, 3, 8), params=params)


def block(pre_norm: bool, activation: Callable[[Tensor], Tensor], **masks: Tensor) -> Case:
    module = nn.TransformerEncoderLayer(
        4, 2, 5, dropout=0, activation=activation, batch_first=True, norm_first=pre_norm
    )
    params, packed = unpack(module)
    return Case(
        lambda a, b: torch.func.functional_call(module, packed(), a, masks),
        (3, 3, 4),
        params=params,
    )


def layers() -> dict[str, Case]:
    global_max = nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten())
    return {
        "conv1d": layer(nn.Conv1d(2, 3, 3), 3, 2, 6),
        "conv1d_all_options": layer(nn.Conv1d(4, 2, 2, 3, 4, 2, 2, bias=False), 3, 4, 5),
        "conv2d": layer(nn.Conv2d(2, 3, 3, 1, 1), 3, 2, 3, 4),
        "conv2d_all_options": layer(nn.Conv2d(4, 6, 2, 2, 1, 2, 2), 3, 4, 5, 4),
        "conv2d_depthwise": layer(nn.Conv2d(2, 2, 3, groups=2), 3, 2, 4, 5),
        "conv2d_pointwise": layer(nn.Conv2d(3, 2, 1, bias=False), 3, 3, 2, 3),
        "conv2d_downsample": layer(nn.Conv2d(2, 3, 1, 2, bias=False), 3, 2, 4, 3),
        "conv2d_few_positions": layer(nn.Conv2d(4, 6, 2, groups=2), 3, 4, 2, 3),
        "conv2d_rectangular": layer(nn.Conv2d(2, 3, (1, 3), (2, 1), (0, 1), (1, 2)), 3, 2, 3, 5),
        "conv_transpose1d": layer(nn.ConvTranspose1d(2, 3, 3, 3, 2, 1, dilation=2), 3, 2, 4),
        "conv_transpose2d": layer(nn.ConvTranspose2d(2, 2, 3, 2, 1, bias=False), 3, 2, 2, 3),
        "group_norm": layer(nn.GroupNorm(2, 4), 3, 4, 2, 3),
        "instance_norm": layer(nn.InstanceNorm2d(2), 3, 2, 3, 3),
        "upsample_nearest": layer(nn.Upsample(scale_factor=2), 3, 2, 2, 3),
        "upsample_bilinear": layer(nn.Upsample(scale_factor=3, mode="bilinear"), 3, 1, 2, 3),
        "lstm": twice(nn.LSTM(2, 3, batch_first=True)),
        "gru": twice(nn.GRU(2, 3, batch_first=True)),
        "max_pool1d": layer(nn.MaxPool1d(5, 2, 2), 3, 2, 7, ties=True),
        "max_pool2d": layer(nn.MaxPool2d(2), 3, 2, 5, 4, ties=True),
        "max_pool2d_overlapping": layer(nn.MaxPool2d(3, 2, 1), 3, 2, 5, 6, ties=True),
        "avg_pool1d": layer(nn.AvgPool1d(2), 3, 2, 5),
        "avg_pool2d": layer(nn.AvgPool2d(3, 2, 1), 3, 2, 5, 4),
        "global_avg_pool": layer(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), 3, 2, 3, 5),
        "global_max_pool": layer(global_max, 3, 2, 3, 5, ties=True),
        "multi_head": multi_head(None, key_padding_mask=IDS == 0, attn_mask=~PAST),
        "multi_head_cross": multi_head(3, key_padding_mask=IDS == 0),
        "multi_head_rotary": multi_head_rotary(),
        "block_pre_norm": block(True, nn.GELU("tanh"), src_mask=~PAST),
        "block_post_norm": block(False, nn.GELU(), src_key_padding_mask=IDS == 0),
        "block_relu": block(True, nn.ReLU()),
    }


def evaluate(name: str, case: Case) -> dict[str, Tensor]:
    a, b = draw(f"{name}/a", *case.a), draw(f"{name}/b", *case.b)
    if case.ties:
        a, b = (2 * a).round() / 2, (2 * b).round() / 2
    leaves = {"input/a": a.requires_grad_(), "input/b": b.requires_grad_(), **case.params}
    output = case.function(a, b)
    cotangent = draw(f"{name}/cotangent", *output.shape)
    torch.autograd.backward(output, cotangent)
    grads = {f"results/grad/{key}": x.grad for key, x in leaves.items() if x.grad is not None}
    return {**leaves, **grads, "cotangent": cotangent, "results/output/prediction": output}


def compute() -> dict[str, Tensor]:
    tensors = {"ids": IDS}
    for name, case in (operations() | layers()).items():
        tensors |= {f"{name}/{key}": value for key, value in evaluate(name, case).items()}
    return {key: value.detach().contiguous().clone() for key, value in tensors.items()}


if __name__ == "__main__":
    sys.exit(main(FIXTURE.with_name("architectures.safetensors"), compute))
