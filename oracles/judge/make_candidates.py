"""Runs models in PyTorch and ONNX Runtime, honestly and with planted faults, for the judge.

Each run gets a folder, named for its kind, its model and its number or fault, with the inputs, the
starting point, and the results without intermediates (`whole`) and with them (`pieces`).
"""

import argparse
import itertools
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import torch
from precisions import PRECISIONS, Precision
from safetensors.numpy import save_file as save_arrays
from safetensors.torch import save_file
from subjects import CLASSES, MODELS, Net
from torch import Tensor, nn
from torch.nn import functional as F

Run = Callable[[Path, Net, tuple[float, float], int], None]
# The standard deviation and the mean of the inputs.
INPUTS = [(1.0, 0.0), (0.05, 0.0), (1e-3, 0.0), (30.0, 0.0), (1e3, 0.0), (1.0, 10.0), (1e-6, 0.0)]
FAULTS = {
    "gelu_backward": ("transformer", 1.0),
    "layer_norm_epsilon": ("transformer", 0.05),
    "tf32_operands": ("mlp", 1.0),
    "transposed_weight": ("mlp", 1.0),
    "dropped_term": ("mlp", 1.0),
    "no_bias_correction": ("mlp", 1.0),
}


def draw_input(net: Net, deviation: float, mean: float) -> Tensor:
    x = torch.randn(net.input_shape) * deviation + mean
    if x.ndim == 4:
        x[0, :, :5] = mean  # A flat background makes ties in the pooling.
    return x


def new_net(model: str, seed: int, fault: str = "") -> Net:
    torch.manual_seed(seed)
    net = MODELS[model](fault)
    with torch.no_grad():
        for name, tensor in net.state_dict().items():
            if "norm" in name and tensor.is_floating_point():
                tensor += torch.rand_like(tensor) / 4
        # Some runs are very sure of their classes.
        net.get_parameter("out.weight").mul_(40.0 if seed % 5 == 4 else 1.0)
    return net


def save(tensors: dict[str, Tensor], path: Path) -> None:
    save_file({key: x.detach().cpu().clone().contiguous() for key, x in tensors.items()}, path)


def state_of(net: Net, optimizer: torch.optim.Adam) -> dict[str, Tensor]:
    slots = {name: optimizer.state[param] for name, param in net.named_parameters()}
    return {f"{name}.{slot}": x for name, own in slots.items() for slot, x in own.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    counts = (".step", ".num_batches_tracked")
    return {f"{prefix}/{key}": x for key, x in tensors.items() if not key.endswith(counts)}


def pytorch_run(
    folder: Path,
    net: Net,
    inputs: tuple[float, float],
    number: int,
    precision: Precision,
    device: torch.device,
) -> None:
    """Adam's first step or its fourth, in each of PyTorch's three implementations."""
    net.to(device)
    kernel = ["single", "foreach", "fused"][number // 3 % 3]
    optimizer = torch.optim.Adam(net.parameters(), foreach=kernel == "foreach" or None,
                                 fused=kernel == "fused" or None)  # fmt: skip
    for steps_left in reversed(range(1 + 3 * (number % 2))):
        x = draw_input(net, *inputs).to(device).requires_grad_()
        if steps_left == 0:
            state = {f"state/{key}": value for key, value in state_of(net, optimizer).items()}
            save(net.state_dict() | state, folder / ("training" if state else "weights"))
        optimizer.zero_grad()
        with precision.autocast(device):
            logits = precision.forward(net, x)
            is_right = number % 10 == 9
            labels = logits.argmax(1) if is_right else torch.randint(CLASSES, logits.shape[:1])
            loss = F.cross_entropy(logits, labels.to(device))
        for kept in [logits, *net.kept.values()]:
            kept.retain_grad()
        torch.autograd.backward(loss)
        before = [param.detach().clone() for param in net.parameters()]
        optimizer.step()
    if net.fault == "no_bias_correction":
        for param, old in zip(net.parameters(), before, strict=True):
            own = optimizer.state[param]
            param.data = old - 1e-3 * own["exp_avg"] / (own["exp_avg_sq"].sqrt() + 1e-8)

    def gradients(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return {f"grad/{key}": x.grad for key, x in tensors.items() if x.grad is not None}

    np.save(folder / "x.npy", x.detach().cpu().numpy())
    np.save(folder / "labels.npy", labels.cpu().numpy())
    whole = {"output/prediction": logits, "output/loss": loss} | under("updated", net.state_dict())
    whole |= gradients(dict(net.named_parameters()))
    whole |= under("updated_state", state_of(net, optimizer))
    save(whole, folder / "whole")
    named = under("named", net.kept)
    inner = named | {"input/x": x, "output/prediction": logits}
    save(whole | named | gradients(inner), folder / "pieces")


def export(net: nn.Module, x: Tensor, opset: int, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            net.eval(),
            (x,),
            str(path),
            input_names=["x"],
            output_names=["y"],
            opset_version=opset,
            dynamo=False,
            # So batch norms stay in the file, and ONNX Runtime folds them itself.
            do_constant_folding=False,
        )


def onnx_run(folder: Path, net: Net, inputs: tuple[float, float], number: int) -> None:
    """With all of ONNX Runtime's fusions, and then with every value of the graph as an output."""
    x = draw_input(net, *inputs)
    export(net, x, [14, 17, 20][number // 3 % 3], folder / "model.onnx")
    model = onnx.shape_inference.infer_shapes(onnx.load(folder / "model.onnx"))
    np.save(folder / "x.npy", x.numpy())
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    values = [
        v for v in model.graph.value_info if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    ]
    for name, inner in [("whole", []), ("pieces", values)]:
        model.graph.output.extend(inner)
        session = ort.InferenceSession(model.SerializeToString(), options)
        keys = ["output/y", *(f"named/{value.name}" for value in inner)]
        results = session.run(None, {"x": x.numpy()})
        save_arrays(dict(zip(keys, results, strict=True)), folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=200, help="the number of honest runs")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first one")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    arguments = parser.parse_args()
    precision = PRECISIONS[arguments.precision]
    precision.select()
    torch.set_num_threads(1)

    def new_folder(name: str) -> Path:
        folder: Path = arguments.folder / name
        folder.mkdir(parents=True)
        return folder

    in_pytorch = partial(pytorch_run, precision=precision, device=arguments.device)
    runtimes: list[tuple[str, Run]] = [("pytorch", in_pytorch)]
    if arguments.precision == "f32" and arguments.device.type == "cpu":
        runtimes.append(("onnx", onnx_run))
    for index, (runtime, run) in zip(range(arguments.runs), itertools.cycle(runtimes)):
        number = arguments.seed + index // len(runtimes)
        model, inputs = list(MODELS)[number % len(MODELS)], INPUTS[number % len(INPUTS)]
        run(new_folder(f"{runtime}-{model}-{number}"), new_net(model, number), inputs, number)
    for fault, (model, deviation) in FAULTS.items():
        net = new_net(model, arguments.seed, fault)
        in_pytorch(new_folder(f"fault-{model}-{fault}"), net, (deviation, 0.0), arguments.seed)
    (arguments.folder / "profile").write_text(precision.profile)


if __name__ == "__main__":
    main()
