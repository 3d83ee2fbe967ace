"""Exports each of `architectures.py` with PyTorch's defaults, and puts it through the command.

    sweep.py ULPINE FOLDER [NAME...]

Each must import, be tight, and agree with PyTorch in f64. PyTorch's and ONNX Runtime's results must
pass, and results that are 1% too large must fail. An export that FOLDER already has is used again.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from architectures import ARCHITECTURES
from safetensors.numpy import load_file

# The exporter rounds constants to f32 and folds weights, and so changes the exact model a little.
EXPORT_ERROR = 2.0**-16


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model, inputs = ARCHITECTURES[name]()
    x = inputs["x"]
    folder.mkdir(parents=True, exist_ok=True)
    names: dict[str, Any] = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(model.eval(), (x,), folder / "model.onnx", verbose=False, **names)
    np.save(folder / "x.npy", x.numpy())
    with torch.no_grad():
        ours = model(x).numpy()
        wide = model.double()(x.double() if x.is_floating_point() else x).numpy()
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    np.save(folder / "ONNX Runtime.npy", session.run(None, {"x": x.numpy()})[0])
    np.save(folder / "PyTorch.npy", ours)
    np.save(folder / "too large.npy", ours * np.float32(1.01))
    np.save(folder / "f64.npy", wide)


def problems(ulpine: Path, folder: Path) -> list[str]:
    def run(verb: str, *flags: str) -> dict[str, Any]:
        command = [str(ulpine), verb, "model.onnx", "--input", "x.npy", "--json", *flags]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        document: dict[str, Any] = json.loads(done.stdout or "{}")
        return document or {"error": done.stderr}

    report = run("bound", "--out", "run", "--no-html")
    if "tensors" not in report:
        return [report["error"]]
    found = [f"it is {own['status']}" for own in report["tensors"] if own["status"] != "tight"]
    saved, wide = load_file(folder / "run/tensors.safetensors"), np.load(folder / "f64.npy")
    beyond = (np.abs(saved["output/y"] - wide) - saved["output/y.bound"]).max()
    if not beyond <= EXPORT_ERROR * np.abs(wide).max():
        found.append(f"PyTorch's f64 is {beyond:.2e} beyond the bound")
    for candidate in ("PyTorch", "ONNX Runtime", "too large"):
        answer = run("judge", "--candidate", f"{candidate}.npy")
        verdict = answer["judgement"]["verdict"] if "judgement" in answer else answer["error"]
        if (verdict == "consistent") == (candidate == "too large"):
            found.append(f"{candidate} is {verdict}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ulpine", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    names, failed = arguments.names or list(ARCHITECTURES), 0
    for name in names:
        folder = arguments.folder / name
        if not (folder / "f64.npy").exists():
            export(name, folder)
        found = problems(arguments.ulpine.resolve(), folder)
        print(f"{name}: {'; '.join(found) or 'ok'}", flush=True)
        failed += bool(found)
    print(f"{len(names) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
