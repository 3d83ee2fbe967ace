"""Judges T5-small's encoder in f16 and ResNet-50 in bf16, both from Hugging Face.

PyTorch's own results must pass. Zeros, swapped channels and a skipped block must not. Each is
judged against an export in its 16-bit type, and one in f32 that holds the same rounded weights.
Exits with 1 if a verdict is wrong or an f32 file is refused. A 16-bit file may be: there, T5
branches on whether any value is infinite.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
import transformers
from cases import judge_command, read_verdict
from onnx_file import export_module
from PIL import Image
from runs import OUTPUT, in_format, save
from subject import FORMATS, Tensors
from torch import Tensor, nn

DRAW_IMAGE = Path(__file__).resolve().parents[2] / "oracles/pretrained/draw_image.py"
SENTENCE = "translate English to German: The clock on the wall says that it is ten past ten."
HONEST = "honest"


class FirstResult(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.model(x)[0]
        return result


@dataclass(frozen=True)
class Network:
    name: str
    format: str
    module: nn.Module
    inputs: Tensors
    candidates: Tensors
    optimize: bool


@contextmanager
def skipping(*blocks: nn.Module) -> Iterator[None]:
    """Makes residual blocks give their input back, as the first of their results."""

    def skip(_: nn.Module, inputs: tuple[Tensor, ...], results: object) -> object:
        return (inputs[0], *results[1:]) if isinstance(results, tuple) else inputs[0]

    hooks = [block.register_forward_hook(skip) for block in blocks]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def t5_encoder() -> Network:
    name = "google-t5/t5-small"
    model = transformers.T5EncoderModel.from_pretrained(name).to(torch.float16)
    module = FirstResult(model).eval()
    ids = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt").input_ids
    honest = module(ids)
    swapped = honest.clone()
    swapped[..., [0, 1]] = honest[..., [1, 0]]
    candidates = {HONEST: honest, "zeros": torch.zeros_like(honest), "swapped_channels": swapped}
    with skipping(model.encoder.block[3]):
        candidates["skipped_block"] = module(ids)
    # The buckets of relative positions are integers from a logarithm, which the exporter must fold.
    return Network("t5", "f16", module, {"ids": ids}, candidates, optimize=True)


def picture() -> Image.Image:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "clock.png"
        subprocess.run([sys.executable, DRAW_IMAGE, path], check=True)
        return Image.open(path).convert("RGB")


def resnet_50() -> Network:
    name = "microsoft/resnet-50"
    model = transformers.ResNetForImageClassification.from_pretrained(name).to(torch.bfloat16)
    module = FirstResult(model).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    image = processor(picture(), return_tensors="pt").pixel_values.bfloat16()
    honest = module(image)
    candidates = {HONEST: honest, "zeros": torch.zeros_like(honest)}
    candidates["swapped_channels"] = module(image.flip(1))
    with skipping(model.resnet.encoder.stages[2].layers[3]):
        candidates["skipped_block"] = module(image)
    # Folding the batch norms would round the weights again, and so export another network.
    return Network("resnet", "bf16", module, {"image": image}, candidates, optimize=False)


def write_files(network: Network, file_format: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    dtype = FORMATS[file_format]
    inputs = in_format(network.inputs, dtype)
    module = copy.deepcopy(network.module).to(dtype)
    onnx.save(export_module(module, inputs, network.optimize), folder / "model.onnx")
    save(inputs, folder / "inputs.safetensors")
    for name, result in network.candidates.items():
        save({f"output/{OUTPUT}": result}, folder / f"{name}.safetensors")


def judge(ulpine: str, folder: Path, candidate: str) -> str:
    file = folder / f"{candidate}.safetensors"
    command = judge_command(ulpine, folder / "model.onnx", file, backward=False)
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    file.with_suffix(".json").write_text(done.stdout)
    right = done.returncode == (0 if candidate == HONEST else 1)
    remark = "right" if right else "WRONG" if done.returncode in (0, 1) else "REFUSED"
    print(
        f"{folder.name:13}{candidate:18}{seconds:7.1f} s  {remark}: {read_verdict(done)}",
        flush=True,
    )
    return remark


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ulpine", help="the command")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the files here")
    parser.add_argument("--files-only", action="store_true", help="write them, and judge nothing")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    fine = True
    with tempfile.TemporaryDirectory() as scratch:
        for load in (t5_encoder, resnet_50):
            network = load()
            for file_format in ("f32", network.format):
                folder = (arguments.keep or Path(scratch)) / f"{network.name}-{file_format}"
                write_files(network, file_format, folder)
                if not arguments.files_only:
                    remarks = {judge(arguments.ulpine, folder, c) for c in network.candidates}
                    fine &= remarks == {"right"} or (
                        remarks == {"REFUSED"} and file_format != "f32"
                    )
    return 0 if fine else 1


if __name__ == "__main__":
    sys.exit(main())
