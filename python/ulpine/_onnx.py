"""A reference that is an ONNX file. Nothing here needs PyTorch."""

import os
from collections.abc import Mapping

from . import _native
from ._arrays import SIGNIFICANT_BITS, array_of, is_tensor
from ._errors import Error
from ._jobs import bounded
from ._judgement import Judgement
from ._keyed import by_position
from ._nested import paired
from ._question import Question
from ._report import Report
from ._waiting import wait_for


class OnnxFile:
    def __init__(self, path: str | os.PathLike[str], question: Question) -> None:
        self.question = question
        model = wait_for("Loading", lambda: _native.Model.load(path, question.choices.memory))
        inputs, self.outputs = (
            [name for name, _ in model.inputs],
            [name for name, _ in model.outputs],
        )
        self.positions = by_position(inputs, self.outputs)
        given = {name: array_of(own) for name, own in self._arguments(inputs).items()}
        self.program = wait_for("Importing", lambda: model.program(given, question.choices.memory))
        shapes = dict(self.program.results)
        seeded = {
            name: (tuple(shapes[f"output/{name}"]), dtype)
            for name, dtype in model.outputs
            if dtype in SIGNIFICANT_BITS and f"output/{name}" in shapes
        }
        if seeds := question.cotangents(seeded):
            self.program.backward([(f"output/{name}", seed) for name, seed in seeds.items()])

    def _arguments(self, inputs: list[str]) -> dict[str, object]:
        args, kwargs = self.question.args, self.question.kwargs
        if len(args) == 1 and isinstance(named := args[0], Mapping):
            args, kwargs = (), {**named, **kwargs}
        if len(args) > len(inputs) or kwargs.keys() & inputs[: len(args)]:
            raise Error(f"the model takes each of {inputs} once, but was given more")
        given = dict(zip(inputs, args, strict=False)) | kwargs
        for name, own in given.items():
            if not is_tensor(own):
                raise Error(f"the input {name!r} is a {type(own).__name__}, not an array")
        return given

    def bound(self) -> Report:
        report = wait_for("Bounding", lambda: bounded(self.program, self.question.choices))
        return Report(report, self.positions)

    def judge(self, candidate: object) -> Judgement:
        question = self.question
        if callable(candidate):
            candidate = candidate(*question.args, **question.kwargs)
        if question.is_keyed(candidate):
            results = question.keyed(candidate, self.positions)
        else:
            if question.backward:
                raise Error(
                    "to judge the gradients of an ONNX model, give the results as a dictionary with "
                    "keys such as `output/NAME` and `grad/NAME`, and give their `cotangent`"
                )
            outputs = paired(candidate, self.outputs, "the candidate")
            results = {f"output/{name}": array_of(own) for name, own in outputs.items()}
        given = list(results.items())
        found = wait_for("Judging", lambda: self.program.judge(given, {}, question.choices))
        return Judgement(found.summary(), found.tensor, self.positions)
