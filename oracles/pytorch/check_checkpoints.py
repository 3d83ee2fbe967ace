"""Loads checkpoints that Ulpine saved into PyTorch, strictly, and compares what both then compute.

`cargo test -p ulpine-tests --test training for_pytorch` writes them to target/tmp/for_pytorch.
"""

import argparse
from pathlib import Path

import torch
from make_training_fixtures import RECIPES, Net, take_step
from safetensors.torch import load_file
from torch import Tensor


def assert_close(key: str, ours: Tensor, theirs: Tensor) -> None:
    torch.testing.assert_close(ours.double(), theirs, rtol=1e-10, atol=1e-12, msg=f"{key} differs")


def check_model(folder: Path) -> None:
    net = Net()
    net.load_state_dict(load_file(folder / "model.safetensors"), strict=True)
    run = load_file(folder / "prediction/tensors.safetensors")
    assert_close("the output", run["output/prediction"], net.eval()(run["input/x"].double()))


def check_training(folder: Path) -> None:
    net, recipe = Net(), RECIPES["adamw"]
    optimizer = recipe.optimizer(net)
    tensors = load_file(folder / "training.safetensors")
    for name, param in net.named_parameters():
        keys = [key for key in tensors if key.startswith(f"state/{name}.")]
        state = {key.rsplit(".", 1)[1]: tensors.pop(key) for key in keys}
        if state["step"] > 0:
            optimizer.state[param] = state
    net.load_state_dict(tensors, strict=True)
    run = load_file(folder / "step/tensors.safetensors")
    for key, theirs in take_step(net, optimizer, recipe, run["input/x"][0].double()).items():
        assert_close(key, run[key], theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.set_default_dtype(torch.float64)
    check_model(folder)
    check_training(folder)
    print("PyTorch loads both checkpoints, and computes the same output and the same next step")


if __name__ == "__main__":
    main()
