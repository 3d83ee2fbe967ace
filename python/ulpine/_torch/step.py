"""PyTorch's own training step, taken on copies."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._arrays import Array, array_of
from .._errors import Error, UnsupportedError
from .._jobs import Choices, Group
from .._judgement import Judgement
from .._report import Report
from .._waiting import wait_for
from .candidate import Candidate
from .profiles import Backend
from .trace import Arguments, Trace
from .whole import Whole

OPTIMIZERS = (
    torch.optim.SGD,
    torch.optim.Adam,
    torch.optim.AdamW,
    torch.optim.RMSprop,
    torch.optim.Adagrad,
)
MISSING = ("amsgrad", "maximize", "dampening")


class TrainingStep:
    def __init__(
        self,
        model: torch.nn.Module,
        loss: Callable[..., Any],
        batch: object,
        optimizer: torch.optim.Optimizer,
        choices: Choices,
    ) -> None:
        _expect_known(optimizer)
        if (
            not isinstance(batch, (Mapping, tuple, list))
            or not isinstance(batch, Mapping)
            and len(batch) < 2
        ):
            raise Error(
                "the batch must be `(*inputs, target)`, or a dictionary of the model's keyword arguments"
            )

        def losses(batch: Any) -> dict[str, Any]:
            is_named = isinstance(batch, Mapping)
            return {
                "loss": loss(model(**batch)) if is_named else loss(model(*batch[:-1]), batch[-1])
            }

        trained = {
            id(own)
            for group in optimizer.param_groups
            for own in group["params"]
            if own.requires_grad
        }
        arguments = Arguments(losses, (batch,), {})
        trace = Trace(
            losses,
            arguments,
            True,
            True,
            lambda own: id(own) in trained,
            differentiates_inputs=False,
        )
        if [shape for shape, _ in trace.seeded().values()] != [()]:
            raise Error("the loss must be one number, which depends on the optimizer's parameters")
        cotangents = {"loss": array_of(torch.ones(()))}
        run = Candidate(losses, arguments, trace).run(cotangents, by_module=False)
        run.gradients = {own: found for own, found in run.gradients.items() if found is not None}
        self.whole = Whole(trace, choices, cotangents)
        self.whole.take(run)
        names = {trace.weights[own]: self.whole.export.names[own] for own in run.gradients}
        self._update(
            optimizer, names, {trace.weights[own]: found for own, found in run.gradients.items()}
        )
        Backend(trace.devices).settle(self.whole.job, self.whole.export.rounded_to)

    def bound(self) -> Report:
        return Report(wait_for("Bounding", self.whole.job.measure), self.whole.positions)

    def judge(self) -> Judgement:
        found = wait_for("Judging", self.whole.job.judge)
        return Judgement(found.summary(), found.tensor, self.whole.positions)

    def _update(
        self,
        optimizer: torch.optim.Optimizer,
        names: dict[torch.Tensor, str],
        gradients: dict[torch.Tensor, Any],
    ) -> None:
        job, stepped = self.whole.job, copy.deepcopy(optimizer)
        copies = {}
        for group, own_group in zip(optimizer.param_groups, stepped.param_groups, strict=True):
            by_updates: dict[int, list[str]] = {}
            for param, own in zip(group["params"], own_group["params"], strict=True):
                own.grad = gradients.get(param)
                if param in names:
                    state, copies[names[param]] = optimizer.state.get(param, {}), own
                    by_updates.setdefault(int(state.get("step", 0)), []).append(names[param])
                    job.state |= _slots(names[param], state)
            job.groups += [
                Group(type(optimizer).__name__, _settings(group), own, at)
                for at, own in by_updates.items()
            ]
        stepped.step()
        for name, own in copies.items():
            job.results[f"updated/{name}"] = array_of(own)
            job.results |= _slots(f"updated_state/{name}", stepped.state.get(own, {}))


def _expect_known(optimizer: torch.optim.Optimizer) -> None:
    if type(optimizer) not in OPTIMIZERS:
        known = ", ".join(own.__name__ for own in OPTIMIZERS)
        raise UnsupportedError(
            f"Ulpine has no optimizer {type(optimizer).__name__}: it has {known}"
        )
    for name in MISSING:
        if any(group.get(name) for group in optimizer.param_groups):
            raise UnsupportedError(f"Ulpine's {type(optimizer).__name__} has no `{name}`")


def _settings(group: dict[str, Any]) -> dict[str, float]:
    betas = dict(zip(("beta1", "beta2"), group.get("betas", ()), strict=False))
    return {
        name: float(own)
        for name, own in (group | betas).items()
        if isinstance(own, (int, float, torch.Tensor))
    }


def _slots(name: str, state: dict[str, Any]) -> dict[str, Array]:
    return {
        f"{name}.{slot}": array_of(own)
        for slot, own in state.items()
        if slot != "step" and own is not None
    }
