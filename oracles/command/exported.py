"""Drives the `ulpine` command as a user would, against PyTorch and ONNX Runtime.

    exported.py ULPINE [--judge-minilm]

It runs the shell examples of the manual, and then bounds, judges, certifies and checks models that
PyTorch exports with its default settings. Last it bounds an ONNX file of MiniLM, which was not
made here. Judging ONNX Runtime's output for that takes longer than all the rest.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "oracles/onnx"))
Arrays = dict[str, NDArray[Any]]


def ulpine(folder: Path, arguments: str, code: int = 0) -> dict[str, Any]:
    command = ["ulpine", *arguments.split(), "--json"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert ran.returncode == code, f"{command} in {folder.name}:\n{ran.stdout}\n{ran.stderr}"
    document: dict[str, Any] = json.loads(ran.stdout)
    return document


def follow_the_manual(folder: Path) -> None:
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/command.md").read_text(), re.DOTALL)
    assert len(blocks[0].splitlines()) <= 10
    subprocess.run(["bash", "-ec", "".join(blocks)], cwd=folder, check=True)
    judgement = json.loads((folder / "run/report.json").read_text())["judgement"]
    assert judgement["verdict"] == "consistent" and (folder / "run/report.html").exists()


def bound_tightly(folder: Path, arguments: str) -> Arrays:
    report = ulpine(folder, f"bound model.onnx --input inputs.npz --out run {arguments}")
    loose = [own["name"] for own in report["tensors"] if own["status"] != "tight"]
    assert not loose, f"{folder.name}: {loose} are not tight"
    print(
        f"{folder.name}: {len(report['tensors'])} results are tight at {report['precision']} bits"
    )
    saved: Arrays = load_file(folder / "run/tensors.safetensors")
    return saved


def judge_onnx_runtime(folder: Path, inputs: Arrays) -> None:
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [f"output/{output.name}" for output in session.get_outputs()]
    results = dict(zip(names, session.run(None, inputs), strict=True))
    judge = "judge model.onnx --input inputs.npz --candidate theirs.safetensors"
    save_file(results, folder / "theirs.safetensors")
    judgement = ulpine(folder, judge)["judgement"]
    assert judgement["verdict"] == "consistent"
    error = judgement["tensors"][0]["error_upper"]
    print(f"{folder.name}: ONNX Runtime is consistent, with an error of about {error:.2e}")
    results[names[0]] *= np.float32(1.001)
    save_file(results, folder / "theirs.safetensors")
    assert ulpine(folder, judge, code=1)["judgement"]["verdict"] != "consistent"


def agree_with_pytorch(folder: Path, saved: Arrays) -> None:
    """The exporter folds weights and rounds constants, so the two models differ by a few roundings."""
    reference = load_file(folder / "reference.safetensors")
    assert any(not key.startswith(("output/", "grad/input/")) for key in reference)
    for key, exact in reference.items():
        beyond = (np.abs(saved[key] - exact) - saved[f"{key}.bound"]).max()
        assert beyond <= 2.0**-20 * np.abs(exact).max(), f"{folder.name}: {key} is {beyond} beyond"
    print(f"{folder.name}: {len(reference)} results agree with PyTorch's f64")


def certify_and_tamper(folder: Path) -> None:
    """A transformer's certificate for this box is true but vacuous, and so fails."""
    code = int(folder.name in ("encoder", "llama"))
    ulpine(folder, "certify model.onnx --range x=-1:1 --input inputs.npz --out c.json", code)
    assert bool(ulpine(folder, "check c.json model.onnx", code)["vacuous"]) == bool(code)
    model = onnx.load(folder / "model.onnx")
    stored = max(model.graph.initializer, key=lambda own: np.prod(own.dims))
    weight = onnx.numpy_helper.to_array(stored).copy()
    weight.flat[0] = np.nextafter(weight.flat[0], np.float32(np.inf))
    stored.CopyFrom(onnx.numpy_helper.from_array(weight, stored.name))
    onnx.save(model, folder / "changed.onnx")
    assert "weights_sha256" in ulpine(folder, "check c.json changed.onnx", code=1)["error"]
    print(f"{folder.name}: its certificate checks, and fails after one weight moves by an ulp")


def check_exported_models(scratch: Path) -> None:
    from models import export

    for name in ["mlp", "cnn", "encoder", "llama"]:
        folder = scratch / name
        export(name, folder)
        inputs = {own.stem: np.load(own) for own in folder.glob("*.npy") if own.stem != "cotangent"}
        np.savez_compressed(folder / "inputs.npz", **inputs)
        agree_with_pytorch(folder, bound_tightly(folder, "--grad --cotangent cotangent.npy"))
        judge_onnx_runtime(folder, inputs)
        certify_and_tamper(folder)


def judge_pytorchs_gradients(folder: Path) -> None:
    """The manual's advice for a batch norm: with `optimize=False`, each weight keeps its meaning."""
    from models import cnn

    torch.manual_seed(0)
    model, inputs = cnn()
    x = inputs["x"]
    folder.mkdir()
    torch.onnx.export(
        model.eval(),
        (x,),
        folder / "model.onnx",
        optimize=False,
        input_names=["x"],
        output_names=["y"],
        verbose=False,
    )
    y = model(x)
    cotangent = torch.randn(y.shape)
    y.backward(cotangent)
    results: dict[str, Any] = {f"grad/{name}": p.grad for name, p in model.named_parameters()}
    results["output/y"] = y
    save_file({key: own.detach().numpy() for key, own in results.items()}, folder / "theirs")
    np.savez(folder / "given.npz", x=x.numpy(), cotangent=cotangent.numpy())
    flags = "--input given.npz --grad --cotangent given.npz --partial --candidate theirs"
    judgement = ulpine(folder, f"judge model.onnx {flags}")["judgement"]
    assert {own["name"] for own in judgement["tensors"]} == set(results)
    print(f"{folder.name}: PyTorch's {len(results)} results are {judgement['verdict']}")


def judge_rewritten_weights(folder: Path) -> None:
    """Honest gradients of what the exporter rewrites are refused, and pass if it is told not to."""
    from torch import nn

    torch.manual_seed(0)
    tied = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
    tied[2].weight = tied[0].weight
    models = {
        "transposed": nn.Sequential(nn.Linear(8, 8)),
        "tied": tied,
        "merged": nn.Sequential(nn.LayerNorm(8), nn.Tanh(), nn.LayerNorm(8).requires_grad_(False)),
        "folded": nn.Sequential(nn.Conv1d(4, 4, 3), nn.BatchNorm1d(4).requires_grad_(False)),
    }
    folder.mkdir()
    flags = "--input given.npz --grad --cotangent given.npz --partial --candidate theirs"
    for name, model in models.items():
        x = torch.randn(2, 4, 8)
        y = model.eval()(x)
        cotangent = torch.randn(y.shape)
        y.backward(cotangent)
        np.savez(folder / "given.npz", x=x.numpy(), cotangent=cotangent.numpy())
        gradients = {f"grad/{n}": p.grad for n, p in model.named_parameters() if p.grad is not None}
        if model is tied:
            gradients["grad/2.weight"] = gradients.pop("grad/0.weight")
        results = {key: own.detach().numpy() for key, own in (gradients | {"output/y": y}).items()}
        save_file(results, folder / "theirs")
        for optimize in (True, False):
            torch.onnx.export(
                model,
                (x,),
                folder / "model.onnx",
                optimize=optimize,
                input_names=["x"],
                output_names=["y"],
                verbose=False,
            )
            document = ulpine(folder, f"judge model.onnx {flags}", code=2 if optimize else 0)
            assert not optimize or "optimize=False" in document["error"]
        print(f"{name} weights: refused by default, and consistent with optimize=False")


def check_minilm(folder: Path, judge: bool) -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    folder.mkdir()
    (folder / "model.onnx").symlink_to(hf_hub_download(repository, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    texts = tokenizer.encode_batch(["Rounding errors add up, layer by layer.", "Do they?"])
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    inputs = {
        key: np.array([getattr(own, field) for own in texts]) for key, field in fields.items()
    }
    np.savez(folder / "inputs.npz", **inputs)  # type: ignore[arg-type]
    bound_tightly(folder, "")
    if judge:
        judge_onnx_runtime(folder, inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ulpine", type=Path)
    parser.add_argument("--judge-minilm", action="store_true")
    arguments = parser.parse_args()
    folders = [arguments.ulpine.resolve().parent, Path(sys.executable).parent, os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    with tempfile.TemporaryDirectory() as scratch:
        follow_the_manual(Path(scratch))
        check_exported_models(Path(scratch))
        judge_pytorchs_gradients(Path(scratch) / "unfolded cnn")
        judge_rewritten_weights(Path(scratch) / "rewritten")
        check_minilm(Path(scratch) / "minilm", arguments.judge_minilm)


if __name__ == "__main__":
    main()
