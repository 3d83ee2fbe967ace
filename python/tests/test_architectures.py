"""Real architectures, with no option set."""

import pytest
import torch
import ulpine
from architectures import ARCHITECTURES
from faults import with_fault

pytestmark = pytest.mark.parametrize("build", ARCHITECTURES)


@pytest.mark.parametrize("training", [False, True])
def test_honest_results_pass_in_f32_and_under_autocast(build, training):
    model, inputs, _ = build()
    model.train(training)
    judgement = ulpine.judge(model, model, **inputs, backward=True)
    judgement.assert_passes()
    assert {f"grad/{name}" for name, _ in model.named_parameters()} <= set(judgement)
    with torch.autocast("cpu", torch.bfloat16):
        ulpine.assert_rounding(model, model, **inputs, backward=True)
    ulpine.assert_rounding(
        torch.autocast("cpu", torch.bfloat16)(model), model, **inputs, backward=True
    )


@pytest.mark.slow
def test_honest_results_pass_after_compiling(build):
    model, inputs, _ = build()
    torch.compiler.reset()
    ulpine.assert_rounding(torch.compile(model.eval()), model, **inputs, backward=True)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("backward", [False, True])
def test_a_fault_is_placed_in_its_module(build, backward, autocast):
    model, inputs, path = build()
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        judgement = ulpine.judge(
            with_fault(model.eval(), path, backward), model, **inputs, backward=True
        )
    assert (judgement.first_wrong.module, judgement.first_wrong.is_backward) == (path, backward)
