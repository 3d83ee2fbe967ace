"""Judges a model piece by piece, each from the candidate's own inputs and cotangents."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial, reduce

import torch

from .. import _native
from .._arrays import array_of
from .._jobs import Choices, Job, Label
from .._judgement import Judgement
from .._waiting import wait_for, wait_for_all
from .cutting import Cutting, Owner, Piece
from .export import Cut, Export, Read
from .given import Given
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
        """The wrong tensors whose readers may have taken over some work, or given it away.

        Such readers are wrong too, as a batch norm is that was folded into a convolution, or they
        hand their input on. One module with no weights, such as an activation, may lie in between.
        """
        pieces = self.cutting.pieces()
        readers: dict[object, list[Piece]] = defaultdict(list)
        for piece in pieces:
            for read in piece.readers:
                readers[read].append(piece)
        wrong = [
            own
            for piece in pieces
            for own in piece.results
            if judgement[own.key].verdict != "consistent"
        ]
        changed = {self.cutting.piece_of(own.owner) for own in wrong} | {
            own for own in pieces if own.hands_on
        }

        def is_absorbed(given: Given) -> bool:
            return bool(readers[given]) and changed.issuperset(readers[given])

        uncut = set()
        for given in (own.given for own in wrong):
            between = [own for own in readers[given] if own not in changed]
            beyond = [result.given for own in between for result in own.results]
            is_short = all(list(own.readers) == [given] for own in between) and all(
                map(is_absorbed, beyond)
            )
            if is_short and readers[given]:
                uncut |= {given, *beyond}
        return uncut

    def keys_behind(self, cuts: set[Given]) -> set[str]:
        """Of the results that are computed from these tensors."""
        pieces = (own for own in self.cutting.pieces() if not cuts.isdisjoint(own.readers))
        return {result.key for own in pieces for result in own.results}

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
        strays = [self._source(own, *by) for own, by in piece.strays.items()]
        export = Export(reads, partial(cutting.operand, piece), strays)
        job = Job(export.graph, self.choices)
        for name, result in results.items():
            key, label = (
                f"output/{export.outputs[name]}",
                Label(result.key, result.owner.path, result.order),
            )
            job.results[key], job.labels[key] = array_of(result.given.data), label
            if result.value.has_gradient and (cutting.can_cut(result) or result in cutting.outputs):
                job.seeds[key] = array_of(self._total(result.given, lambda by: by is not piece))
        self._add_gradients(job, piece, export)
        self._homes |= {label.key: piece for label in job.labels.values()}
        paths = {own.path for own in piece.owners}
        backend = self.backend.within(lambda name: cutting.owner_by_name(name) in paths)
        return backend.settle(job, export.rounded_to)

    def _add_gradients(self, job: Job, piece: Piece, export: Export) -> None:
        cutting = self.cutting
        for source, (reader, time) in (piece.readers | piece.strays).items():
            if isinstance(source, Given) and cutting.results[source].value.has_gradient:
                name = f"named/{cutting.port(reader, source)}"
                gradient = self._total(source, lambda by: by is piece)
            elif isinstance(source, Value) and source in cutting.run.gradients:
                name, found = str(source.key), cutting.run.gradients[source]
                gradient = torch.zeros_like(source.data) if found is None else found
                job.trained.add(export.names[source])
            else:
                continue
            key = export.gradient_key(self._source(source, reader, time))
            job.results[key] = array_of(gradient)
            job.labels[key] = Label(
                f"grad/{name}", (*piece.stoppers, reader)[0].path, BACKWARD - time
            )

    def _source(self, source: Given | Value, reader: Owner, _: int) -> Read:
        return (
            Cut(source, self.cutting.port(reader, source), source.data)
            if isinstance(source, Given)
            else source
        )

    def _total(self, given: Given, counts: Callable[[Piece | None], bool]) -> torch.Tensor:
        """Added as PyTorch adds them, so that it is the very cotangent that the producer got."""
        cutting = self.cutting
        sent = (
            (cutting.piece_of(cutting.owner_of_twin(by)) if by else None, own)
            for by, own in given.gradients
        )
        parts = [own for by, own in sent if counts(by)]
        return reduce(torch.add, parts) if parts else torch.zeros_like(given.data)
