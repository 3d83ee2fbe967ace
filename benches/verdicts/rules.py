"""The tolerance rules in common use. Each passes a run if it passes every tensor of it."""

import torch
from subject import Tensors
from torch._dynamo.utils import same

RELATIVE_TOLERANCE = {torch.float32: 1.3e-6, torch.float16: 1e-3, torch.bfloat16: 1.6e-2}


def assert_close(candidate: torch.Tensor, plain: torch.Tensor, exact: torch.Tensor) -> bool:
    rtol = RELATIVE_TOLERANCE[candidate.dtype]
    try:
        torch.testing.assert_close(candidate.double(), exact, rtol=rtol, atol=1e-5)
    except AssertionError:
        return False
    return True


def flash_attention(candidate: torch.Tensor, plain: torch.Tensor, exact: torch.Tensor) -> bool:
    return bool((candidate - exact).abs().max() <= 2 * (plain - exact).abs().max())


def dynamo_same(candidate: torch.Tensor, plain: torch.Tensor, exact: torch.Tensor) -> bool:
    return bool(same(plain, candidate, fp64_ref=exact, log_error=lambda *_: None))


def apply_rules(candidate: Tensors, plain: Tensors, exact: Tensors) -> dict[str, bool]:
    """Whether each rule passes, given plain PyTorch's results in the same format and in f64."""
    return {
        rule.__name__: all(rule(candidate[key], plain[key], exact[key]) for key in exact)
        for rule in (assert_close, flash_attention, dynamo_same)
    }
