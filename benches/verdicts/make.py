"""Writes the cases of a set into a folder, for score.py. subject.py says what a set is."""

import argparse
import importlib
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from cases import Case, write_index
from onnx_file import export
from rules import apply_rules
from runs import OUTPUT, in_format, run, save
from subject import DRAWS, FORMATS, Kernel, Subject, Tensors


def checksum(text: str) -> int:
    """Seeds come from names, so that a new subject or fault leaves the others as they were."""
    return zlib.crc32(text.encode())


def rms(x: torch.Tensor) -> float:
    return float(x.double().square().mean().sqrt())


class Problem:
    """One draw of a subject in one format, and the runs on it."""

    def __init__(self, subject: Subject, format: str, number: int, folder: Path) -> None:
        self.subject, self.format, self.folder = subject, format, folder
        self.dtype = FORMATS[format]
        self.backward = (checksum(subject.name) + list(FORMATS).index(format) + number) % 2 == 1
        self.name = f"{subject.name}/{format}-{'backward' if self.backward else 'forward'}-{number}"
        self.model = f"{subject.name}/{'f32' if subject.f32_file else format}.onnx"
        torch.manual_seed(checksum(self.name))
        self.inputs = in_format(subject.draw(number), self.dtype)
        shape = subject.reference(self.inputs).shape
        self.cotangent = torch.randn(shape).to(self.dtype) if self.backward else None
        self.plain = self.run(subject.reference, self.dtype)
        self.exact = self.run(subject.reference, torch.float64)
        self.sound: list[Tensors] = []

    def run(self, kernel: Kernel, dtype: torch.dtype) -> Tensors:
        return run(kernel, in_format(self.inputs, dtype), self.cotangent, self.subject.frozen)

    def write(self, exported: set[str]) -> None:
        place = self.folder / self.name
        place.mkdir(parents=True, exist_ok=True)
        inputs = in_format(self.inputs, torch.float32) if self.subject.f32_file else self.inputs
        save(inputs, place / "inputs.safetensors")
        if self.cotangent is not None:
            np.save(place / "cotangent.npy", self.cotangent.float().numpy())
        if self.model not in exported:
            export(self.subject.reference, inputs, self.folder / self.model)
            exported.add(self.model)

    def onnx_runtime(self) -> Tensors:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(self.folder / self.model, options)
        (output,) = session.run(None, {name: t.numpy() for name, t in self.inputs.items()})
        return {f"output/{OUTPUT}": torch.from_numpy(output)}

    def check_meaning(self, name: str, kernel: Kernel) -> None:
        """A kernel that computes another function must not be labelled sound."""
        for key, result in self.run(kernel, torch.float64).items():
            if not rms(result - self.exact[key]) <= 1e-10 * rms(self.exact[key]):
                raise ValueError(f"{self.name}/{name}: in f64, {key} is not the reference's")

    def sound_runs(self) -> Iterator[tuple[str, Tensors]]:
        yield "plain", self.plain
        wider = torch.float64 if self.format == "f32" else torch.float32
        yield "rounded_once", in_format(self.run(self.subject.reference, wider), self.dtype)
        if self.format == "f32" and not self.backward:
            yield "onnx_runtime", self.onnx_runtime()
        for name, kernel in self.subject.sound.items():
            self.check_meaning(name, kernel)
            yield name, self.run(kernel, self.dtype)

    def is_new(self, results: Tensors) -> bool:
        return not any(all(torch.equal(results[k], s[k]) for k in s) for s in self.sound)

    def write_case(self, kernel: str, results: Tensors, fault: str | None) -> Case:
        name = f"{self.name}/{kernel}"
        if any(t.dtype != self.dtype for t in results.values()):
            raise ValueError(f"{name}: a result is not in {self.format}")
        if fault is None and not all(t.isfinite().all() for t in results.values()):
            raise ValueError(f"{name}: a sound result is not finite")
        save(results, self.folder / f"{name}.safetensors")
        times_plain = max(
            rms((results[key] - exact).nan_to_num(1e30)) / max(rms(self.plain[key] - exact), 1e-30)
            for key, exact in self.exact.items()
        )
        rules = apply_rules(results, self.plain, self.exact)
        return Case(name, self.model, self.format, self.backward, fault, rules, times_plain)


def sound_cases(problem: Problem) -> Iterator[Case]:
    for name, results in problem.sound_runs():
        if problem.is_new(results):
            problem.sound.append(results)
            yield problem.write_case(name, results, None)


def faulty_cases(subject: Subject, format: str, problems: list[Problem]) -> Iterator[Case]:
    for name, fault in subject.faults.items():
        if format not in fault.formats:
            continue
        # A fault of the backward pass changes nothing in a forward run, so try the next draw.
        for number in sorted(fault.draws, key=lambda n: checksum(f"{n}/{format}/{name}")):
            problem = problems[number]
            results = problem.run(fault.kernel, problem.dtype)
            if problem.is_new(results):
                yield problem.write_case(f"fault-{name}", results, fault.kind.value)
                break
        else:
            print(f"{subject.name}: the fault {name} changes no bit in {format}")


def make_subject(subject: Subject, folder: Path) -> Iterator[Case]:
    exported: set[str] = set()
    for format in FORMATS:
        problems = [Problem(subject, format, number, folder) for number in range(DRAWS)]
        for problem in problems:
            problem.write(exported)
            yield from sound_cases(problem)
        yield from faulty_cases(subject, format, problems)


def counts(cases: list[Case]) -> str:
    faulty = sum(case.fault is not None for case in cases)
    return f"{len(cases) - faulty} sound runs, {faulty} faulty"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", help="the name of a module or package, such as `first`")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cases: list[Case] = []
    for subject in importlib.import_module(arguments.set).SUBJECTS:
        made = list(make_subject(subject, arguments.folder))
        print(f"{subject.name}: {counts(made)}", flush=True)
        cases += made
    write_index(cases, arguments.folder)
    print(f"In all: {counts(cases)}")


if __name__ == "__main__":
    main()
