"""Judges a model piece by piece, each from the candidate's own inputs and cotangents."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial, reduce

import torch

from .. import _native
from .._arrays import array_of
from .._jobs import Choices, Job, Label
from .._judgement import Judgement
from .._waiting import wait_for, wait_for_all
from .candidate import Given
from .cutting import Cutting, Owner, Piece
from .export import Cut, Export, Read
from .profiles import Backend
from .values import Value

# Gradients come after all results of the forward pass, in the opposite order.
BACKWARD = 1 << 40


class Pieces:
    def __init__(self, cutting: Cutting, backend: Backend, choices: Choices) -> None:
        self.cutting, self.backend, self.choices = cutting, backend, choices
        self._homes: dict[str, Piece] = {}

    def judge(self, executor: Executor | None, positions: Mapping[str, str]) -> Judgement:
        pieces = self.cutting.pieces()
        jobs = (self._job(piece).summarise for piece in pieces)
        summaries = wait_for_all("Judging", jobs, len(pieces), executor)
        return Judgement(_native.Summary.join(summaries), self._measure, positions)

    def handed_on(self, judgement: Judgement) -> set[Given]:
        """The wrong tensors that only wrong pieces read. One module may have taken over some work of
        the next, as when a batch norm is folded into a convolution."""
        pieces = self.cutting.pieces()
        wrong = {
            own
            for piece in pieces
            for own in piece.results
            if own.key in judgement and judgement[own.key].verdict != "consistent"
        }
        failing = [piece for piece in pieces if not wrong.isdisjoint(piece.results)]
        read_by_sound = {own for piece in pieces if piece not in failing for own in piece.readers}
        read_by_failing = {own for piece in failing for own in piece.readers}
        return {own.given for own in wrong if own.given in read_by_failing - read_by_sound}

    def _measure(self, key: str) -> _native.Tensor | None:
        """No piece keeps its arrays, so that they do not add up."""
        return wait_for("Measuring", self._job(self._homes[key]).judge).tensor(key)

    def _job(self, piece: Piece) -> Job:
        cutting = self.cutting
        results = {own.key.partition("/")[2]: own for own in piece.results}
        if len(results) < len(piece.results):
            results = {own.key: own for own in piece.results}
        reads = {
            name: (cutting.read(piece, own.owner, own.value), own.value)
            for name, own in results.items()
        }
        strays = piece.strays
        export = Export(
            reads,
            partial(cutting.operand, piece),
            [self._source(own, *by) for own, by in strays.items()],
        )
        job = Job(export.graph, self.choices)

        def add(key: str, array: object, label: Label) -> None:
            job.results[key], job.labels[key] = array_of(array), label
            self._homes[label.key] = piece

        for name, result in results.items():
            key = f"output/{export.outputs[name]}"
            add(key, result.given.data, Label(result.key, result.owner.path, result.order))
            if result.value.has_gradient and (cutting.can_cut(result) or result in cutting.outputs):
                seed = self._total(
                    result.given, lambda by: by is None or cutting.piece_of(by) is not piece
                )
                job.seeds[key] = array_of(seed)
        for source, (reader, time) in (piece.readers | strays).items() if job.seeds else ():
            key = export.gradient_key(read := self._source(source, reader, time))
            if isinstance(source, Given) and cutting.results[source].value.has_gradient:
                own = self._total(
                    source, lambda by: by is not None and cutting.piece_of(by) is piece
                )
                add(
                    key,
                    own,
                    Label(
                        f"grad/named/{cutting.port(reader, source)}", reader.path, BACKWARD - time
                    ),
                )
            elif isinstance(read, Value) and read in cutting.run.gradients:
                found = cutting.run.gradients[read]
                add(
                    key,
                    torch.zeros_like(read.data) if found is None else found,
                    Label(f"grad/{read.key}", reader.path, BACKWARD - time),
                )
                job.trained.add(export.names[read])
        return self.backend.settle(job, export.rounded_to)

    def _source(self, source: Given | Value, reader: Owner, _: int) -> Read:
        return (
            Cut(source, self.cutting.port(reader, source), source.data)
            if isinstance(source, Given)
            else source
        )

    def _total(self, given: Given, counts: Callable[[Owner | None], bool]) -> torch.Tensor:
        """Added as PyTorch adds them, so that it is the very cotangent that the producer got."""
        parts = [
            own
            for by, own in given.gradients
            if counts(self.cutting.owner_of_twin(by) if by else None)
        ]
        return reduce(torch.add, parts) if parts else torch.zeros_like(given.data)
