"""The pretrained models that `networks.py` times. They come from Hugging Face."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn

LORA_RANK = 8


@dataclass(frozen=True)
class Workload:
    repository: str
    architecture: str
    draw: Callable[[], Tensor]
    verbs: tuple[str, ...] = ("bound", "estimate")
    adapted: tuple[str, ...] = ()
    """The layers that get an adapter, which is then all that a step trains."""


def image() -> Tensor:
    return torch.randn(1, 3, 224, 224)


def tokens(count: int) -> Callable[[], Tensor]:
    return lambda: torch.randint(1000, 20000, (1, count))


IMAGES, TEXT = "AutoModelForImageClassification", "AutoModelForCausalLM"
GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
WORKLOADS = {
    "resnet-50": Workload("microsoft/resnet-50", IMAGES, image),
    "distilbert-128": Workload("distilbert/distilbert-base-uncased", "AutoModel", tokens(128)),
    "gpt2-8": Workload(GPT2, TEXT, tokens(8), ("bound", "estimate", "judge")),
    "smollm2-8": Workload(SMOLLM2, TEXT, tokens(8)),
    "vit-base": Workload("google/vit-base-patch16-224", IMAGES, image),
    "minilm-512": Workload("sentence-transformers/all-MiniLM-L6-v2", "AutoModel", tokens(512)),
    "gpt2-8-step": Workload(GPT2, TEXT, tokens(8), ("step",)),
    "smollm2-8-lora": Workload(SMOLLM2, TEXT, tokens(8), ("step",), ("q_proj", "v_proj")),
}


class FirstResult(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.model(x)[0]
        return result


class NextTokenLoss(FirstResult):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.cross_entropy(super().forward(x)[0, :-1], x[0, 1:])


class Adapted(nn.Module):
    """A layer with a low-rank adapter (LoRA). Neither factor is 0, as after some training."""

    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        self.lora_down = nn.Linear(base.in_features, LORA_RANK, bias=False)
        self.lora_up = nn.Linear(LORA_RANK, base.out_features, bias=False)
        nn.init.normal_(self.lora_up.weight, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.base(x) + 2 * self.lora_up(self.lora_down(x))
        return result


def load(workload: Workload) -> tuple[nn.Module, Tensor]:
    """The model, and its input."""
    torch.manual_seed(0)
    architecture = getattr(transformers, workload.architecture)
    model = architecture.from_pretrained(workload.repository, dtype=torch.float32)
    model.config.use_cache = False
    model.requires_grad_(not workload.adapted)
    for path, layer in list(model.named_modules()):
        if path.endswith(workload.adapted):
            model.set_submodule(path, Adapted(layer))
    wrapper = NextTokenLoss if "step" in workload.verbs else FirstResult
    return wrapper(model).eval(), workload.draw()


def export(module: nn.Module, x: Tensor, folder: Path) -> None:
    """With PyTorch's default settings, unless its optimiser would rename the adapters."""
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        np.save(folder / "x.npy", x.numpy())
        np.save(folder / "y.npy", module(x).numpy())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (x,),
            folder / "model.onnx",
            output_names=["y"],
            optimize=not any(isinstance(own, Adapted) for own in module.modules()),
            verbose=False,
        )
