"""One question for Rust, as plain data that can go to another machine."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from . import _native
from ._arrays import Array
from ._errors import Error

Setting = int | float | str | list[int]


class Step(NamedTuple):
    """One ONNX operator."""

    name: str
    operator: str
    inputs: list[str]
    output: str
    settings: dict[str, Setting]
    module: str | None = None
    line: tuple[str, int] | None = None


class Group(NamedTuple):
    """Parameters with the same optimizer's settings, which have all had so many updates."""

    rule: str
    settings: dict[str, float]
    members: list[str]
    updates: int


class Label(NamedTuple):
    """What a tensor of a piece is in the whole model."""

    key: str
    module: str
    order: int


@dataclass(frozen=True)
class Choices:
    profile: str | None = None
    has_narrow_weights: bool = False
    strict: bool = False
    scalar: str | None = None
    bound: str | None = None
    memory: int | None = None


def bounded(program: _native.Program, choices: Choices) -> _native.Report:
    report, untested = program.bound(choices)
    if untested:
        raise Error(
            f"the cotangent makes `{untested[0]}` 0, as one of all ones does before a softmax, so its "
            "error says nothing: leave `cotangent` out, and a random one is used"
        )
    return report


@dataclass
class Graph:
    """`types` has the type of each input, weight and output. An array may have a narrower one."""

    types: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, Array] = field(default_factory=dict)
    weights: dict[str, Array] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def program(self, trained: set[str], memory: int | None) -> _native.Program:
        model = _native.Model(
            [(name, self.types[name]) for name in self.inputs],
            [(name, self.types[name]) for name in self.outputs],
            [(name, self.types[name], array) for name, array in self.weights.items()],
            trained,
            [(name, self.types[name], array) for name, array in self.constants.items()],
            self.steps,
        )
        return model.program(self.inputs, memory)


@dataclass
class Job:
    """`results` are the candidate's, by key. Only the weights that are `trained` get a gradient."""

    graph: Graph
    choices: Choices
    results: dict[str, Array] = field(default_factory=dict)
    seeds: dict[str, Array] = field(default_factory=dict)
    trained: set[str] = field(default_factory=set)
    groups: list[Group] = field(default_factory=list)
    state: dict[str, Array] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)

    def program(self) -> _native.Program:
        program = self.graph.program(self.trained, self.choices.memory)
        if self.seeds:
            program.backward(list(self.seeds.items()))
        return program

    def fitted(self) -> tuple[_native.Program, list[tuple[str, Array]]]:
        """The program, and those of the candidate's results that it has something to say about."""
        program, results = self.program(), self.results
        known = {key for key, _ in program.results}
        stray = [key for key in results if key.startswith("grad/") and key not in known]
        if wrong := [key for key in stray if self.groups or results[key].floats().any()]:
            return self._with_zero_gradients(wrong).fitted()
        if self.groups:
            program.update(self.groups, list(self.state.items()))
        return program, [(key, own) for key, own in results.items() if key not in stray]

    def _with_zero_gradients(self, keys: list[str]) -> "Job":
        """The reference gives some tensors no gradient. An output with the cotangent 0 says so."""
        graph = self.graph
        graph = replace(
            graph, types={**graph.types}, steps=[*graph.steps], outputs=[*graph.outputs]
        )
        job = replace(self, graph=graph, results={**self.results}, seeds={**self.seeds})
        for key in keys:
            name = key.removeprefix("grad/").removeprefix("input/")
            copy, values = f"{name} itself", (graph.inputs | graph.weights)[name]
            graph.steps.append(Step(copy, "Identity", [name], copy, {}))
            graph.outputs.append(copy)
            graph.types[copy] = graph.types[name]
            job.results[f"output/{copy}"], job.seeds[f"output/{copy}"] = values, values.zeros()
        return job

    def bound(self, keys: set[str]) -> _native.Report:
        program = self.program()
        program.select(keys)
        return bounded(program, self.choices)

    def judge(self) -> _native.Judgement:
        program, results = self.fitted()
        return program.judge(results, self.labels, self.choices)

    def summarise(self) -> _native.Summary:
        return self.judge().summary()

    def measure(self) -> _native.Report:
        program, results = self.fitted()
        return program.measure(results, self.choices)
