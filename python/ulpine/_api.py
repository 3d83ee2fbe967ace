"""The functions that users call. PyTorch is imported only if the reference needs it."""

import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Literal

from ._errors import Error
from ._jobs import Choices
from ._judgement import Judgement
from ._onnx import OnnxFile
from ._question import Question
from ._report import Report

if TYPE_CHECKING:
    import torch

    from ._torch.reference import TorchReference

Reference = Callable[..., Any] | str | os.PathLike[str]
Profile = str | Mapping[str, Any] | None


def assert_rounding(candidate: object, reference: Reference, /, *args: Any, **options: Any) -> None:
    """Raises AssertionError unless rounding explains how far `candidate` is from `reference`.

    It takes the same arguments as `judge`, such as `backward=True`.
    """
    __tracebackhide__ = True
    judge(candidate, reference, *args, **options).assert_passes()


def judge(
    candidate: object,
    reference: Reference,
    /,
    *args: Any,
    backward: bool = False,
    cotangent: object = None,
    profile: Profile = None,
    strict: bool = False,
    by_module: bool = True,
    executor: Executor | None = None,
    memory: int | None = None,
    kwargs: Mapping[str, Any] | None = None,
    **more_kwargs: Any,
) -> Judgement:
    """Measures the true errors of `candidate`, and says whether they are rounding.

    Args:
        candidate: What is tested: a callable, or results that are computed already.
        reference: What is meant: a module, a function of tensors, or the path of an ONNX file.
        args: The arguments of both. Any keyword that is not listed here goes to both, too.
        backward: Whether to judge the gradients as well.
        cotangent: What the backward pass starts from. By default it is random, with a fixed seed.
        profile: How the candidate may round. By default it follows from the types, the device and
            PyTorch's flags.
        strict: Whether to fail a value that the profile does not allow, even if its error is usual.
        by_module: Whether submodules that both sides have are judged one at a time.
        executor: Where those modules are judged. By default it is here, one after another.
        memory: The most bytes of tensors that Ulpine may hold at once. The default is 16 GiB.
        kwargs: Keyword arguments for both sides, if their names are among those above.
    """
    choices = Choices(profile=_as_text(profile), strict=strict, memory=memory)
    given = {**(kwargs or {}), **more_kwargs}
    question = Question(args, given, choices, backward, cotangent, by_module, executor)
    return _prepared(reference, question, True).judge(candidate)


def bound(
    reference: Reference,
    /,
    *args: Any,
    backward: bool = False,
    cotangent: object = None,
    scalar: str | None = None,
    bound: Literal["tight", "running", "estimate", "audit"] | None = None,
    profile: Profile = None,
    memory: int | None = None,
    kwargs: Mapping[str, Any] | None = None,
    **more_kwargs: Any,
) -> Report:
    """Runs `reference` in Ulpine, and bounds each element's distance from exact arithmetic.

    Args:
        scalar: The arithmetic to run in, such as `"tf32"` or `"e4m3"`. By default each operation
            has the type that it has in the reference.
        bound: The kind of bound. By default it is tight, or running if there is a profile. An
            estimate is quicker, but is no bound. An audit is a slow second opinion.
        profile: Makes the bounds hold for every execution that this profile allows.

    The other arguments are those of `judge`.
    """
    choices = Choices(profile=_as_text(profile), scalar=scalar, bound=bound, memory=memory)
    question = Question(args, {**(kwargs or {}), **more_kwargs}, choices, backward, cotangent)
    return _prepared(reference, question, False).bound()


def bound_step(
    model: "torch.nn.Module",
    loss: Callable[..., Any],
    batch: object,
    optimizer: "torch.optim.Optimizer",
    *,
    memory: int | None = None,
) -> Report:
    """Bounds the true errors of PyTorch's own next training step, and does not take that step.

    A `batch` of `(*inputs, target)` gives `loss(model(*inputs), target)`. A dictionary gives
    `loss(model(**batch))`.
    """
    from ._torch.step import TrainingStep

    return TrainingStep(model, loss, batch, optimizer, Choices(memory=memory)).bound()


def judge_step(
    model: "torch.nn.Module",
    loss: Callable[..., Any],
    batch: object,
    optimizer: "torch.optim.Optimizer",
    *,
    profile: Profile = None,
    memory: int | None = None,
) -> Judgement:
    """Says whether the errors that `bound_step` measures are rounding."""
    from ._torch.step import TrainingStep

    choices = Choices(profile=_as_text(profile), memory=memory)
    return TrainingStep(model, loss, batch, optimizer, choices).judge()


def _prepared(
    reference: Reference, question: Question, is_judging: bool
) -> "OnnxFile | TorchReference":
    if isinstance(reference, (str, os.PathLike)):
        return OnnxFile(reference, question)
    if not callable(reference):
        raise Error(
            f"the reference is a {type(reference).__name__}, but it must say what is meant: give a "
            "module, a function of tensors, or the path of an ONNX file"
        )
    try:
        from ._torch.reference import TorchReference
    except ModuleNotFoundError as missing:
        raise Error(f"a reference that is not an ONNX file needs PyTorch: {missing}") from missing
    return TorchReference(reference, question, is_judging)


def _as_text(profile: Profile) -> str | None:
    return json.dumps(dict(profile)) if isinstance(profile, Mapping) else profile
