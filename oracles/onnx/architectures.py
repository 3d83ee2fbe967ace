"""Tiny, freshly initialised models from transformers, timm and `torch.nn`, each with its inputs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

Case = tuple[nn.Module, dict[str, Tensor]]
VOCABULARY, TOKENS = 40, 6

TEXT: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 16,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
GROUPED = {**TEXT, "num_key_value_heads": 1, "head_dim": 8}
EXPERTS = {**GROUPED, "num_experts_per_tok": 2, "experts_implementation": "batched_mm"}
VISION: dict[str, Any] = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 16,
    "patch_size": 4,
}

# PyTorch cannot export the default attention of models that have a bias for positions.
EAGER = {"attn_implementation": "eager"}

TEXT_MODELS: dict[str, dict[str, Any]] = {
    "albert": {**TEXT, "embedding_size": 8},
    "bert": TEXT,
    "bloom": TEXT,
    "deberta-v2": {**TEXT, "relative_attention": True, "position_buckets": 4},
    "distilbert": {**TEXT, "hidden_dim": 24},
    "falcon": TEXT,
    "gemma2": GROUPED,
    "gpt2": TEXT,
    "gpt_neox": TEXT,
    "gptj": {**TEXT, "rotary_dim": 4},
    "llama": GROUPED,
    "mamba": {"vocab_size": VOCABULARY, "hidden_size": 8, "num_hidden_layers": 1, "state_size": 4},
    "mixtral": {**EXPERTS, "num_local_experts": 4},
    "modernbert": {**TEXT, "cls_token_id": 0, "sep_token_id": 2},
    "mpnet": TEXT,
    "opt": {**TEXT, "ffn_dim": 24, "word_embed_proj_dim": 16},
    "phi": TEXT,
    "qwen3": GROUPED,
    "qwen3_moe": {**EXPERTS, "num_experts": 4, "moe_intermediate_size": 8},
    "roberta": TEXT,
    "t5": {
        **EAGER,
        "vocab_size": VOCABULARY,
        "d_model": 16,
        "d_kv": 8,
        "d_ff": 24,
        "num_layers": 1,
    },
}
VISION_MODELS: dict[str, dict[str, Any]] = {
    "beit": {**VISION, **EAGER, "use_relative_position_bias": True},
    "convnextv2": {"num_stages": 2, "hidden_sizes": [4, 8], "depths": [1, 1]},
    # Its table of positions is resized bicubically.
    "dinov2": {**VISION, "image_size": 28},
    "poolformer": {"num_encoder_blocks": 2, "hidden_sizes": [4, 8], "depths": [1, 1]},
    "resnet": {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "swin": {
        **EAGER,
        "image_size": 16,
        "embed_dim": 8,
        "depths": [2],
        "num_heads": [2],
        "window_size": 2,
    },
    "vit": VISION,
}
TIMM_MODELS: dict[str, dict[str, Any]] = {
    "convnext_atto": {"depths": (1, 1, 1, 1), "dims": (4, 4, 8, 8)},
    "eva02_tiny_patch14_224": {"img_size": 32, "embed_dim": 24, "depth": 1},
    "test_byobnet": {},
    "test_efficientnet": {},
    "test_nfnet": {},
    "test_resnet": {},
    "test_vit": {"img_size": 32, "depth": 1},
}


class Wrapped(nn.Module):
    """A function of some modules and of the inputs."""

    def __init__(self, function: Callable[..., Tensor], *modules: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(*self.parts, x)


def of_transformers(name: str, settings: dict[str, Any], x: Callable[[], Tensor]) -> Case:
    config = transformers.AutoConfig.for_model(name, use_cache=False, **settings)
    model = transformers.AutoModel.from_config(config)  # type: ignore[no-untyped-call]
    return Wrapped(lambda own, x: own(x)[0], model.encoder if name == "t5" else model), {"x": x()}


def of_timm(name: str, settings: dict[str, Any]) -> Case:
    return timm.create_model(name, num_classes=5, **settings), {"x": torch.randn(1, 3, 32, 32)}


def of_torch(shape: tuple[int, ...], function: Callable[..., Tensor], *parts: Any) -> Case:
    return Wrapped(function, *(part() for part in parts)), {"x": torch.randn(shape)}


def first(module: nn.Module, x: Tensor) -> Tensor:
    result: Tensor = module(x)[0]
    return result


def experts(router: nn.Module, table: nn.Embedding, x: Tensor) -> Tensor:
    weights, chosen = router(x).softmax(-1).topk(2)
    matrices = table.weight.view(5, 8, 8)[chosen]
    return torch.einsum("tk,tkij,tj->ti", weights, matrices, x)


def gates(router: nn.Module, x: Tensor) -> Tensor:
    values, chosen = router(x).topk(3)
    return torch.zeros_like(x).scatter(1, chosen, values.softmax(-1)) * x


def codebook(table: nn.Embedding, x: Tensor) -> Tensor:
    nearest = (x[:, None] - table.weight).square().sum(-1).argmin(-1)
    totals = torch.zeros_like(table.weight).index_add(0, nearest, x)
    return totals[nearest] + F.embedding(nearest, table.weight)


def warped(mode: str, padding: str, locate: nn.Module, x: Tensor) -> Tensor:
    grid = F.affine_grid(locate(x.flatten(1)).view(-1, 2, 3) * 2, [2, 2, 4, 6], align_corners=False)
    return F.grid_sample(x, grid, mode, padding, align_corners=False)


def spectrum(x: Tensor) -> Tensor:
    window = torch.hann_window(16, dtype=x.dtype)
    return torch.view_as_real(torch.stft(x, 16, 4, window=window, return_complex=True))


def filtered(x: Tensor) -> Tensor:
    result: Tensor = torch.fft.irfft(torch.fft.rfft(x) * x[:, :9])
    return result


def resized(**settings: Any) -> Callable[[], Case]:
    return partial(of_torch, (1, 2, 9, 11), partial(F.interpolate, **settings))


def recurrent(kind: Any, **settings: Any) -> Callable[[], Case]:
    return partial(of_torch, (5, 3, 4), first, partial(kind, 4, 6, **settings))


def warping(mode: str, padding: str) -> Callable[[], Case]:
    return partial(
        of_torch, (2, 2, 5, 7), partial(warped, mode, padding), partial(nn.Linear, 70, 6)
    )


def tokens() -> Tensor:
    return torch.randint(3, VOCABULARY, (1, TOKENS))


ARCHITECTURES: dict[str, Callable[[], Case]] = {
    **{name: partial(of_transformers, name, own, tokens) for name, own in TEXT_MODELS.items()},
    **{
        name: partial(of_transformers, name, own, partial(torch.randn, 1, 3, 16, 16))
        for name, own in VISION_MODELS.items()
    },
    **{name: partial(of_timm, name, own) for name, own in TIMM_MODELS.items()},
    "lstm": recurrent(nn.LSTM, num_layers=2, bidirectional=True),
    "gru": recurrent(nn.GRU, bidirectional=True, batch_first=True),
    "rnn": recurrent(nn.RNN, nonlinearity="relu"),
    "transformer": partial(
        of_torch, (4, 2, 8), lambda own, x: own(x, x), partial(nn.Transformer, 8, 2, 1, 1, 16)
    ),
    "experts": partial(
        of_torch, (7, 8), experts, partial(nn.Linear, 8, 5), partial(nn.Embedding, 5, 64)
    ),
    "gates": partial(of_torch, (7, 8), gates, partial(nn.Linear, 8, 8)),
    "codebook": partial(of_torch, (9, 4), codebook, partial(nn.Embedding, 5, 4)),
    "sorting": partial(of_torch, (3, 11), lambda x: x.gather(1, x.sin().argsort(1)).cumsum(1)),
    "warp_linear": warping("bilinear", "zeros"),
    "warp_border": warping("bilinear", "border"),
    "warp_nearest": warping("nearest", "reflection"),
    "warp_cubic": warping("bicubic", "reflection"),
    "resize_cubic": resized(size=(14, 5), mode="bicubic"),
    "resize_corners": resized(size=(4, 17), mode="bicubic", align_corners=True),
    "resize_fraction": resized(scale_factor=(1.5, 0.7), mode="bilinear"),
    "resize_antialiased": resized(size=(4, 5), mode="bilinear", antialias=True),
    "spectrum": partial(of_torch, (2, 40), spectrum),
    "filtered": partial(of_torch, (3, 16), filtered),
    "folding": partial(of_torch, (1, 8, 12), lambda x: F.fold(x, (4, 5), 2)),
}
