"""PyTorch's own training step, against the same step in f64."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import ulpine
from architectures import llama
from torch import nn, optim

OPTIMIZERS = [
    lambda params: optim.SGD(params, 0.1, weight_decay=0.01),
    lambda params: optim.SGD(params, 0.1, momentum=0.9),
    lambda params: optim.SGD(params, 0.1, momentum=0.8, nesterov=True),
    lambda params: optim.Adam(params, 0.01, (0.8, 0.99), weight_decay=0.1),
    lambda params: optim.Adam(params, weight_decay=0.1, decoupled_weight_decay=True, foreach=True),
    lambda params: optim.AdamW(
        [{"params": params[:2], "lr": 0.02, "weight_decay": 0}, {"params": params[2:]}]
    ),
    lambda params: optim.RMSprop(params, momentum=0.5, centered=True),
    lambda params: optim.Adagrad(params, lr_decay=0.1, initial_accumulator_value=0.5),
]


def model_and_batch():
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4))
    return model, (torch.randn(12, 8), torch.arange(12) % 4)


def take_step(model, batch, optimizer):
    optimizer.zero_grad()
    F.cross_entropy(model(batch[0].to(model[0].weight.dtype)), batch[1]).backward()
    optimizer.step()


@pytest.mark.parametrize("earlier_steps", [0, 3])
@pytest.mark.parametrize("make", OPTIMIZERS)
def test_the_errors_are_those_of_pytorchs_own_step(make, earlier_steps):
    model, batch = model_and_batch()
    optimizer = make(list(model.parameters()))
    for _ in range(earlier_steps):
        take_step(model, batch, optimizer)
    wide = copy.deepcopy(model).double()
    wide_optimizer = make(list(wide.parameters()))
    wide_optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))

    report = ulpine.bound_step(model, F.cross_entropy, batch, optimizer)
    ulpine.judge_step(model, F.cross_entropy, batch, optimizer).assert_passes()
    take_step(model, batch, optimizer)
    take_step(wide, batch, wide_optimizer)
    for (name, own), exact in zip(model.named_parameters(), wide.parameters(), strict=True):
        for role, computed, expected in [
            ("grad", own.grad, exact.grad),
            ("updated", own.data, exact.data),
        ]:
            found = report[f"{role}/{name}"]
            assert np.array_equal(found.values, computed)
            assert found.error == pytest.approx((computed - expected).abs().max().item(), rel=0.011)


def test_budgets():
    model, batch = model_and_batch()
    report = ulpine.bound_step(model, F.cross_entropy, batch, optim.AdamW(model.parameters()))
    report.check(grad=1e-6, relative_update=1e-2, loss=1e-6)
    report.check("2", grad=report["grad/2.bias"].error, exempt="*.weight")
    with pytest.raises(AssertionError, match="`0.weight`: gradient error bound .* over its budget"):
        report.check("0", grad=1e-12)
    with pytest.raises(AssertionError, match="applies to no tensor"):
        report.check("misspelt", grad=1.0)
    with pytest.raises(ulpine.Error, match='no budget "gard"'):
        report.check(gard=1.0)


def test_an_update_that_bf16_loses_shows():
    model, (x, labels) = model_and_batch()
    optimizer = optim.SGD(model.bfloat16().parameters(), 1e-4)
    report = ulpine.bound_step(model, F.cross_entropy, (x.bfloat16(), labels), optimizer)
    assert report["updated/2.weight"].error_relative_to_step > 0.5
    ulpine.judge_step(model, F.cross_entropy, (x.bfloat16(), labels), optimizer).assert_passes()


def test_only_the_optimizers_parameters_are_trained():
    model, inputs, _ = llama()
    optimizer = optim.AdamW(model.model.layers[1].mlp.parameters())
    batch = inputs | {"labels": inputs["input_ids"]}
    report = ulpine.bound_step(model, lambda output: output.loss, batch, optimizer)
    assert sorted(key for key in report if key.startswith("updated/")) == [
        f"updated/model.layers.1.mlp.{name}_proj.weight" for name in ("down", "gate", "up")
    ]
    assert not optimizer.state and all(own.status == "tight" for own in report.values())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (optim.Adadelta, "no optimizer Adadelta"),
        (lambda params: optim.Adam(params, amsgrad=True), "amsgrad"),
        (
            lambda _: optim.SGD(nn.Linear(1, 1).parameters()),
            "depends on the optimizer's parameters",
        ),
    ],
)
def test_an_optimizer_that_does_not_fit_is_refused(make, cause):
    model, batch = model_and_batch()
    with pytest.raises(ulpine.Error, match=cause):
        ulpine.bound_step(model, F.cross_entropy, batch, make(model.parameters()))
