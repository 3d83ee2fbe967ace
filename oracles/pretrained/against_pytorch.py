"""Compares a run folder of a pretrained example with the model of transformers or timm.

The reference runs in float64, whose own error is far below float32's. So a saved value must be
within its saved bound of the reference, give or take a thousandth of the tensor's largest bound.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from run_folder import RunFolder, require

Results = Iterator[tuple[str, torch.Tensor]]

# What float64 may leave of a quantity that is exactly 0, such as a key bias's gradient.
NOISE = 1e-15
# In the default prompt of `smollm2`. The tokens after these must be what transformers generates.
PROMPT_TOKENS = 5


def pretrained(kind: str, name: str, **options: bool) -> Any:
    # Imported on demand, here and below: each takes seconds to load, and minutes to type-check.
    model = getattr(import_module("transformers"), kind).from_pretrained(name, **options)
    return model.double().eval()


def minilm(run: RunFolder) -> Results:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = pretrained("BertModel", name, add_pooling_layer=False)
    states = {key: model(torch.tensor([ids]))[0][0] for key, ids in run.texts().items()}
    yield from states.items()
    if len(states) == 1:
        return
    a, b = (state.mean(dim=0) for state in states.values())
    loss: Any = 1 - torch.cosine_similarity(a, b, dim=0)
    yield "output/loss", loss
    loss.backward()
    optimizer = torch.optim.AdamW(model.parameters())
    optimizer.step()
    for name, param in model.named_parameters():
        yield f"grad/{name}", param.grad
        yield f"updated/{name}", param
        for slot in ["exp_avg", "exp_avg_sq"]:
            yield f"updated_state/{name}.{slot}", optimizer.state[param][slot]


def distilgpt2(run: RunFolder) -> Results:
    model = pretrained("GPT2LMHeadModel", "distilbert/distilgpt2")
    yield "output/logits", model(torch.tensor([run.ids("ids")])).logits[0]


def smollm2(run: RunFolder) -> Results:
    """transformers computes the norms and the rotary angles in float32 whatever the model's type."""
    model = pretrained("LlamaForCausalLM", "HuggingFaceTB/SmolLM2-135M")
    ids, config = torch.from_numpy(run["input/ids"]).long(), model.config
    generated = model.generate(ids[:, :PROMPT_TOKENS], max_length=ids.shape[1], do_sample=False)
    require(torch.equal(generated, ids), "transformers generates other tokens")
    pairs = torch.arange(0, config.head_dim, 2, dtype=torch.float64) / config.head_dim
    frequencies = (config.rope_parameters["rope_theta"] ** -pairs).repeat(2)
    angles = torch.arange(ids.shape[1])[None, :, None] * frequencies
    model.model.rotary_emb.forward = lambda *_, **__: (angles.cos(), angles.sin())
    for name, layer in model.named_modules():
        if name.endswith("norm"):
            settings = {"weight": layer.weight, "eps": config.rms_norm_eps}
            layer.forward = partial(torch.rms_norm, normalized_shape=layer.weight.shape, **settings)
    results = model(ids, use_cache=True)
    yield "output/logits", results.logits
    for name in ("keys", "values"):
        layers = results.past_key_values.layers
        yield f"output/{name}", torch.stack([getattr(own, name) for own in layers])


def resnet18(run: RunFolder, image: Path | None) -> Results:
    timm = import_module("timm")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    images = torch.from_numpy(run["input/images"])
    if image is not None:
        config = timm.data.resolve_model_data_config(model)
        theirs = timm.data.create_transform(**config)(Image.open(image).convert("RGB"))
        # Pillow rounds and clips to 8 bits between the two passes of its resize.
        levels = (images[0] - theirs).abs() * torch.tensor(config["std"])[:, None, None] * 255
        print(f"pixels differ by {levels.mean():.2f} levels on average, {levels.max():.0f} at most")
        require(bool(levels.mean() < 0.5), "the image was not prepared as timm prepares it")
    yield "output/logits", model.double().eval()(images)


def compare(run: RunFolder, results: Results) -> None:
    unchecked, worst = set(run.statuses), 0.0
    for key, reference in results:
        values, bounds = run[key], run[f"{key}.bound"]
        require(values.shape == reference.shape, f"{key} has shape {values.shape}")
        require(run.statuses[key] == "tight", f"{key} is {run.statuses[key]}")
        distance = np.abs(values - reference.detach().numpy())
        excess = (distance - bounds).max()
        require(excess <= bounds.max() / 1000 + NOISE, f"{key} is {excess:.3g} beyond its bound")
        if key.startswith(("output/", "grad/")):
            worst = max(worst, distance.max())
            size = reference.abs().max().item()
            require(distance.max() <= size / 1000 + 1e-7, f"{key} is not PyTorch's")
        unchecked.remove(key)
    require(not unchecked, f"PyTorch has no {sorted(unchecked)}")
    print(f"tight, and within their bounds of PyTorch's float64: {len(run.statuses)} tensor(s)")
    print(f"outputs and gradients differ from it by at most {worst:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["minilm", "distilgpt2", "smollm2", "resnet18"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--image", type=Path, help="the file that resnet18 read")
    options = parser.parse_args()
    run = RunFolder(options.folder)
    models = {
        "minilm": minilm(run),
        "distilgpt2": distilgpt2(run),
        "smollm2": smollm2(run),
        "resnet18": resnet18(run, options.image),
    }
    compare(run, models[options.model])


if __name__ == "__main__":
    main()
