"""The job that asks about a whole model at once."""

from collections.abc import Mapping
from typing import Any

import torch

from .._arrays import Array, array_of
from .._jobs import Choices, Job
from .._keyed import by_position
from .candidate import Run
from .export import Export
from .trace import Trace
from .values import Value


def gradient_array(gradient: Any, of: Any) -> Array:
    """A tensor that got no gradient has the gradient 0."""
    return array_of(torch.zeros_like(of) if gradient is None else gradient)


class Whole:
    def __init__(self, trace: Trace, choices: Choices, cotangents: Mapping[str, Array]) -> None:
        sources = [own for own in (*trace.inputs.values(), *trace.weights) if own.key]
        self.export = Export(
            {name: (own, own) for name, own in trace.outputs.items()}, more=sources
        )
        self.differentiated = [own for own in sources if own.has_gradient]
        self.job = Job(self.export.graph, choices)
        self.job.seeds = {self.output_key(name): own for name, own in cotangents.items()}
        self.job.trained = {self.export.names[own] for own in self.differentiated}
        inputs = [self.export.names.get(own, name) for name, own in trace.inputs.items()]
        self.positions = by_position(inputs, list(self.export.outputs.values()))

    def output_key(self, name: str) -> str:
        return f"output/{self.export.outputs[name]}"

    def take(self, run: Run) -> None:
        """Makes the candidate's `run` the job's results."""
        job, gradients = self.job, run.gradients.items()
        job.results = {self.output_key(name): array_of(own) for name, own in run.outputs.items()}
        job.results |= {
            self.gradient_key(own): gradient_array(found, own.data) for own, found in gradients
        }
        job.seeds = {self.output_key(name): array_of(own) for name, own in run.seeds.items()}
        job.trained = {self.export.names[own] for own in run.gradients}

    def gradient_key(self, source: Value) -> str:
        return self.export.gradient_key(source)
