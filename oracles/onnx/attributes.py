"""Judges ONNX Runtime on random attributes of the operators that have many.

    attributes.py ULPINE [ROUNDS]

ONNX's own cases try few combinations. Each result here must be consistent, or be refused because
runtimes differ on it.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

Arrays = dict[str, NDArray[Any]]
# Nodes that make `y`, the inputs, and the initializers.
Case = tuple[list[onnx.NodeProto], Arrays, Arrays]
RNG, pick = np.random.default_rng(0), random.choice


def normal(*shape: int) -> NDArray[np.float32]:
    return RNG.standard_normal(shape).astype(np.float32)


def resize() -> Case:
    mode = pick(["nearest", "linear", "cubic"])
    places = ["half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]
    settings: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": pick(places)}
    if mode != "nearest":
        settings["antialias"] = pick([0, 1])
    if mode == "cubic" or settings.get("antialias"):
        settings["exclude_outside"] = pick([0, 1])
    scales = np.array([1, 1, *RNG.choice([0.45, 0.55, 1.35, 2.0, 2.65], 2)], np.float32)
    sizes = np.array([1, 2, *RNG.choice([3, 5, 11, 16], 2)])
    inputs, given = pick([(["x", "", "s"], scales), (["x", "", "", "s"], sizes)])
    return [node("Resize", inputs, ["y"], **settings)], {"x": normal(1, 2, 7, 9)}, {"s": given}


def grid_sample() -> Case:
    mode, padding = pick(["nearest", "linear", "cubic"]), pick(["zeros", "border", "reflection"])
    axes = 2 if mode == "cubic" else pick([2, 3])
    settings: dict[str, Any] = {
        "mode": mode,
        "padding_mode": padding,
        "align_corners": pick([0, 1]),
    }
    inputs = {"x": normal(2, 2, *(3, 4, 5)[:axes]), "g": normal(2, *(2, 3, 2)[:axes], axes) * 2}
    return [node("GridSample", ["x", "g"], ["y"], **settings)], inputs, {}


def recurrence() -> Case:
    operator, gates = pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = pick(["forward", "reverse", "bidirectional"])
    ways, rows = 1 + (direction == "bidirectional"), 3 * gates
    weights: Arrays = {"w": normal(ways, rows, 2), "r": normal(ways, rows, 3) / 2}
    weights |= {"b": normal(ways, 2 * rows), "n": RNG.integers(1, 5, 3, np.int32)}
    weights |= {"h": normal(ways, 3, 3)}
    settings: dict[str, Any] = {"direction": direction, "hidden_size": 3}
    if operator == "LSTM":
        weights |= {"c": normal(ways, 3, 3), "p": normal(ways, 9)}
    if operator == "GRU":
        settings["linear_before_reset"] = pick([0, 1])
    outputs = pick([["y"], ["", "y"]])
    return [node(operator, ["x", *weights], outputs, **settings)], {"x": normal(4, 3, 2)}, weights


def scatter() -> Case:
    axis, reduction = pick([0, 1]), pick(["add", "mul", "max", "min"])
    nodes = [
        node("TopK", ["u", "k"], ["v", "i"], largest=pick([0, 1])),
        node("ScatterElements", ["x", "i", "v"], ["y"], axis=axis, reduction=reduction),
    ]
    return nodes, {"x": normal(5, 6), "u": normal(4, 5)}, {"k": np.array([pick([1, 3, 5])])}


def small_floats() -> Case:
    kind = helper.tensor_dtype_to_np_dtype(pick([17, 18, 19, 20]))
    nodes = [
        node("QuantizeLinear", ["x", "s", "z"], ["q"]),
        node("DequantizeLinear", ["q", "s", "z"], ["d"]),
        node("Tanh", ["d"], ["y"]),
    ]
    return nodes, {"x": normal(16, 16)}, {"s": np.array(0.02, np.float32), "z": np.zeros((), kind)}


def integer_convolution() -> Case:
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]),
        node("ConvInteger", ["q", "w", "z", "m"], ["c"], pads=[pick([0, 1])] * 4, group=2),
        node("Cast", ["c"], ["f"], to=TensorProto.FLOAT),
        node("Mul", ["f", "s"], ["y"]),
    ]
    weights = {"w": RNG.integers(0, 128, (4, 2, 3, 3), np.uint8), "m": np.array(64, np.uint8)}
    return nodes, {"x": normal(1, 4, 6, 6)}, weights


def outcome(ulpine: Path, folder: Path, case: Case) -> str:
    nodes, inputs, weights = case
    ports = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in [*inputs, "y"]
    ]
    stored = [numpy_helper.from_array(own, name) for name, own in weights.items()]
    graph = helper.make_graph(nodes, "case", ports[:-1], ports[-1:], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    np.save(
        folder / "y.npy", onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)[0]
    )
    command = [str(ulpine), "judge", "model.onnx", "--input", "inputs.npz", "--candidate", "y.npy"]
    done = subprocess.run([*command, "--json"], cwd=folder, capture_output=True, check=False)
    answer = json.loads(done.stdout)
    if "judgement" in answer:
        return str(answer["judgement"]["verdict"])
    return "refused" if "runtimes differ" in answer["error"] else str(answer["error"])


def main() -> int:
    ulpine, rounds = Path(sys.argv[1]).resolve(), int([*sys.argv[2:], "20"][0])
    random.seed(0)
    failed = 0
    for draw in (resize, grid_sample, recurrence, scatter, small_floats, integer_convolution):
        counts = Counter[str]()
        for _ in range(rounds):
            case = draw()
            with tempfile.TemporaryDirectory() as folder:
                counts[found := outcome(ulpine, Path(folder), case)] += 1
            if found not in ("consistent", "refused"):
                print(
                    f"{found}: {[onnx.printer.to_text(own) for own in case[0]]} {case[2].get('s')}"
                )
                failed += 1
        print(f"{draw.__name__}: {dict(counts)}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
