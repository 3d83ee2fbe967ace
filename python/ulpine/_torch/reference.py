"""A reference that is a module or a function of tensors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .._arrays import array_of, is_torch
from .._errors import Error, UnsupportedError
from .._judgement import Judgement
from .._keyed import by_position
from .._native import Tensor
from .._question import Question
from .._report import Report
from .._waiting import wait_for
from .candidate import Candidate, Run
from .cutting import Cutting
from .operators import autocast_device
from .pieces import Pieces
from .profiles import Backend
from .trace import Arguments, Trace
from .whole import Whole

# A module whose error is above this share of its result may be computing something else on purpose.
UNRELATED = 0.2


class TorchReference:
    def __init__(self, reference: Callable[..., Any], question: Question, is_judging: bool) -> None:
        self.question = question
        self.arguments = Arguments(reference, question.args, question.kwargs)
        self.trace = Trace(reference, self.arguments, question.backward, stores_steps=is_judging)
        self.cotangents = question.cotangents(self.trace.seeded())

    def bound(self) -> Report:
        whole = Whole(self.trace, self.question.choices, self.cotangents)
        outputs, gradients = (
            map(whole.output_key, self.trace.outputs),
            map(whole.gradient_key, whole.differentiated),
        )
        wanted = {*outputs, *gradients}
        report = Report(wait_for("Bounding", lambda: whole.job.bound(wanted)), whole.positions)
        for name, theirs in self.trace.returned.items():
            if (key := whole.output_key(name)) in report and _is_far(report[key], theirs):
                raise UnsupportedError(
                    f"PyTorch's `{key}` is far from what its recorded operators give, so no bound would "
                    "be about it: `judge(reference, reference, …)` says where they differ"
                )
        return report

    def judge(self, given: object) -> Judgement:
        question = self.question
        if question.is_keyed(given):
            whole = Whole(self.trace, question.choices, self.cotangents)
            whole.job.results = question.keyed(given, whole.positions)
            return self._judge_whole(whole, Backend(self.trace.devices))
        if callable(given):
            self.trace.take_writes_as_outputs()
        candidate = Candidate(given, self.arguments, self.trace)
        run = candidate.run(self.cotangents, question.by_module)
        devices = {own.device.type for own in run.outputs.values() if is_torch(own)}
        backend = Backend(devices or self.trace.devices, candidate.other_types())
        found = self._judge_run(run, backend)
        if not found and callable(given):
            found = self._look_closer(found, candidate, run, backend)
        if found:
            self._expect_every_gradient(run)
            return found
        return found._with_notes(*self._advice(run, found))

    def _look_closer(
        self, found: Judgement, candidate: Candidate, run: Run, backend: Backend
    ) -> Judgement:
        """Runs a candidate that has failed again, for what hooks could not see in it."""
        if not run.has_same_draws:
            raise Error(
                "the reference draws random numbers, as dropout does, and the candidate does not draw "
                "the same ones: call `eval()` on both, or give the random tensors as arguments"
            )
        # Under the caller's own autocast, the reference has its casts already.
        is_settled = self.question.choices.profile or autocast_device()
        if not is_settled and (autocast := candidate.autocast_inside()):
            backend = replace(backend, hidden_types={**backend.hidden_types, **autocast})
            found = self._judge_run(run, backend)
        if found or not candidate.subject.is_compiled or not self.question.by_module:
            return found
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
            again = larger.judge(question.executor, positions)
            if all(
                again[key].verdict == "consistent"
                for key in pieces.keys_behind(uncut)
                if key in again
            ):
                note = "Some modules divide their work otherwise than the reference's, and were judged together."
                return again._with_notes(note)
        return found

    def _judge_whole(self, whole: Whole, backend: Backend) -> Judgement:
        found = wait_for("Judging", backend.settle(whole.job, whole.export.rounded_to).judge)
        return Judgement(found.summary(), found.tensor, whole.positions)

    def _expect_every_gradient(self, run: Run) -> None:
        trained = (own for own in self.trace.weights if own.has_gradient)
        if left_out := [f"`{own.key}`" for own in trained if own not in run.gradients]:
            more = f" and {len(left_out) - 3} more" if left_out[3:] else ""
            raise Error(
                f"the candidate has no weight that equals {', '.join(left_out[:3])}{more}, so those gradients "
                "cannot be judged: turn off `requires_grad` for them in the reference, to judge the rest"
            )

    def _advice(self, run: Run, found: Judgement) -> list[str]:
        notes, wrong = [], found.first_wrong and found[found.first_wrong.key]
        if self.trace.random_state:
            notes.append(
                "The reference draws random numbers, so the candidate must use the same ones."
            )
        if wrong and wrong.key.startswith("named/") and wrong.relative_error > UNRELATED:
            notes.append(
                "If the candidate's modules are meant to differ from the reference's, give `by_module=False`."
            )
        failing = {key for key, own in found.items() if own.verdict != "consistent"}
        missing = (own.key for own, gradient in run.gradients.items() if gradient is None)
        if key := next((own for own in missing if f"grad/{own}" in failing), None):
            notes.append(
                f"The candidate gives `{key}` no gradient. If none is meant, set `requires_grad` on "
                "just the tensors that need one."
            )
        return notes


def _is_far(ours: Tensor, theirs: torch.Tensor) -> bool:
    """Whether no rounding explains the difference, so that the recording has missed something."""
    if not theirs.is_floating_point():
        return False
    values = ours.values
    with np.errstate(invalid="ignore"):
        differences = np.abs(values - array_of(theirs).floats())
    size, difference = (
        np.abs(own[np.isfinite(own)]).max(initial=0) for own in (values, differences)
    )
    return bool(difference > 1000 * ours.error and difference > size / 16 > 0)
