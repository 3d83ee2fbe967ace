"""A reference that is a module or a function of tensors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._arrays import NARROW, name_of
from .._errors import Error
from .._judgement import Judgement
from .._keyed import by_position
from .._question import Question
from .._report import Report
from .._waiting import wait_for
from .candidate import Candidate, Run, autocast_type
from .cutting import Cutting
from .pieces import Pieces
from .profiles import Backend
from .trace import Arguments, Trace, eagerly
from .whole import Whole


class TorchReference:
    def __init__(self, reference: Callable[..., Any], question: Question, is_judging: bool) -> None:
        self.question = question
        self.arguments = Arguments(reference, question.args, question.kwargs)
        self.trace = Trace(reference, self.arguments, question.backward, stores_steps=is_judging)
        self.cotangents = question.cotangents(self.trace.seeded())

    def bound(self) -> Report:
        whole = Whole(self.trace, self.question.choices, self.cotangents)
        wanted = {
            *map(whole.output_key, self.trace.outputs),
            *map(whole.gradient_key, whole.differentiated),
        }
        return Report(wait_for("Bounding", lambda: whole.job.bound(wanted)), whole.positions)

    def judge(self, given: object) -> Judgement:
        question, backend = self.question, Backend(self.trace.devices)
        if question.is_keyed(given):
            whole = Whole(self.trace, question.choices, self.cotangents)
            whole.job.results = question.keyed(given, whole.positions)
            return self._judge_whole(whole, backend)
        candidate = Candidate(given, self.arguments, self.trace)
        run = candidate.run(self.cotangents, question.by_module)
        backend = self._backend(candidate, run)
        found = self._judge_run(run, backend)
        if not found and callable(given):
            found = self._look_closer(found, candidate, run, backend)
        return found._with_notes(*self._notes(run, found))

    def _backend(self, candidate: Candidate, run: Run) -> Backend:
        """Under the caller's own autocast, the reference has its casts already."""
        tensors = candidate.subject.tensors.items()
        ours = {own.key: own.dtype for own in self.trace.weights}
        hidden = {
            name_of(own.dtype) for name, own in tensors if ours.get(name, own.dtype) != own.dtype
        }
        hidden |= {run.calls.autocast} if run.calls.autocast and not autocast_type() else set()
        devices = {own.device.type for own in run.outputs.values() if hasattr(own, "is_cuda")}
        return Backend(devices or self.trace.devices, frozenset(hidden))

    def _look_closer(
        self, found: Judgement, candidate: Candidate, run: Run, backend: Backend
    ) -> Judgement:
        """Runs a candidate that has failed again, for what hooks could not see in it."""
        if not run.has_same_draws:
            raise Error(
                "the reference draws random numbers, as dropout does, and the candidate does not draw "
                "the same ones: call `eval()` on both, or give the random tensors as arguments"
            )
        is_settled = (
            self.question.choices.profile or autocast_type() or backend.hidden_types & {*NARROW}
        )
        if not is_settled and (dtype := candidate.autocast_inside()):
            backend = replace(backend, hidden_types=frozenset([dtype]))
            found = self._judge_run(run, backend)
        if found or not candidate.subject.is_compiled or not self.question.by_module:
            return found
        with eagerly():
            eager_run = candidate.run(self.cotangents, True, is_eager=True)
        eager = self._judge_run(eager_run, backend)
        if eager.first_wrong:
            return eager._with_notes("The candidate is wrong when it is compiled, too.")
        return found._with_notes("Without `torch.compile`, the candidate has no such fault.")

    def _judge_run(self, run: Run, backend: Backend) -> Judgement:
        question, cutting = self.question, Cutting(self.trace, run)
        if len(cutting.twins) == 1:
            whole = Whole(self.trace, question.choices, self.cotangents)
            whole.take(run)
            return self._judge_whole(whole, backend)
        positions = by_position(list(self.trace.inputs), list(self.trace.outputs))
        pieces = Pieces(cutting, backend, question.choices)
        found = pieces.judge(question.executor, positions)
        if not found and (uncut := pieces.handed_on(found)):
            larger = Pieces(Cutting(self.trace, run, uncut), backend, question.choices)
            if again := larger.judge(question.executor, positions):
                return again._with_notes(
                    "Some modules divide their work otherwise than the reference's, and were judged together."
                )
        return found

    def _judge_whole(self, whole: Whole, backend: Backend) -> Judgement:
        found = wait_for("Judging", backend.settle(whole.job, whole.export.rounded_to).judge)
        return Judgement(found.summary(), found.tensor, whole.positions)

    def _notes(self, run: Run, found: Judgement) -> list[str]:
        sources = [
            own for own in (*self.trace.inputs.values(), *self.trace.weights) if own.has_gradient
        ]
        notes = []
        if self.trace.random_state and not found:
            notes.append(
                "The reference draws random numbers, so the candidate must use the same ones."
            )
        if left_out := [f"`{own.key}`" for own in sources if own not in run.gradients]:
            names = ", ".join(left_out[:3]) + (
                f" and {len(left_out) - 3} more" if left_out[3:] else ""
            )
            notes.append(
                f"The candidate trains nothing that stands for {names}, so those gradients are not judged."
            )
        failing = {key for key, own in found.items() if own.verdict != "consistent"}
        missing = (own.key for own, gradient in run.gradients.items() if gradient is None)
        if key := next((own for own in missing if f"grad/{own}" in failing), None):
            notes.append(
                f"The candidate gives `{key}` no gradient. If none is meant, set `requires_grad` on "
                "just the tensors that need one."
            )
        return notes
