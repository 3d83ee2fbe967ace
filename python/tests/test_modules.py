"""Models that are judged module by module."""

import copy
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import torch
import ulpine
from faults import ScaledGradient, with_fault
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.skip = nn.LayerNorm(16), nn.Identity()
        self.gate, self.up, self.down = nn.Linear(16, 32), nn.Linear(16, 32), nn.Linear(32, 16)
        self.act = nn.ReLU(inplace=True)

    def forward(self, x):
        normed = self.norm(x)
        y = self.down(self.gate(normed).sigmoid() * self.act(self.up(normed)))
        y += self.skip(x)
        return y * x.cos()


def model_and_input():
    return nn.Sequential(Block(), Block()), torch.randn(2, 8, 16)


PATHS = ["0", "0.norm", "0.gate", "1.up", "1.act", "1.down", "1.skip", "1"]


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_a_fault_is_placed_in_its_module(path, backward):
    model, x = model_and_input()
    wrong = ulpine.judge(
        with_fault(model, path, backward, 1.001), model, x, backward=True
    ).first_wrong
    assert (wrong.module, wrong.is_backward) == (path, backward)


def test_a_fault_in_a_weight_or_in_a_hook_is_placed():
    model, x = model_and_input()
    faults = [
        lambda layer: layer.weight.data.mul_(1.001),
        lambda layer: layer.weight.register_hook(lambda gradient: gradient * 1.001),
        lambda layer: layer.register_forward_pre_hook(
            lambda _, args: ScaledGradient.apply(args[0], 1.001)
        ),
        lambda layer: layer.register_forward_pre_hook(lambda _, args: args[0].detach()),
        lambda layer: layer.register_forward_hook(
            lambda _, __, y: y.register_hook(lambda g: g * 1.001) and None
        ),
        lambda layer: layer.register_full_backward_hook(lambda _, inputs, __: (inputs[0] * 1.001,)),
    ]
    for plant in faults:
        broken = copy.deepcopy(model)
        plant(broken[1].gate)
        assert ulpine.judge(broken, model, x, backward=True).first_wrong.module == "1.gate"


class Wrapped(nn.Module):
    def __init__(self, inner, factor=1.0):
        super().__init__()
        self.inner, self.factor = inner, factor

    def forward(self, x):
        return ScaledGradient.apply(self.inner(x), self.factor)


def test_wrappers_and_lambdas_do_not_hide_the_modules():
    model, x = model_and_input()
    broken = with_fault(model, "1.gate", True)
    for candidate in (Wrapped(broken), lambda x: broken(x)):
        for reference in (model, lambda x: model(x)):
            assert (
                ulpine.judge(candidate, reference, x, backward=True).first_wrong.module == "1.gate"
            )
    wrapped = copy.deepcopy(model)
    wrapped[0].norm, wrapped[1].norm = Wrapped(wrapped[0].norm), Wrapped(wrapped[1].norm)
    judgement = ulpine.judge(wrapped, model, x, backward=True)
    assert judgement and {f"grad/{name}" for name, _ in model.named_parameters()} <= set(judgement)
    wrapped[1].norm.factor = 1.001
    assert ulpine.judge(wrapped, model, x, backward=True).first_wrong.module == "1.norm"


def test_a_fault_outside_every_submodule_is_the_models_own():
    model, x = model_and_input()
    for backward in (False, True):
        assert (
            ulpine.judge(
                with_fault(model, "", backward), model, x, backward=True
            ).first_wrong.module
            == ""
        )


def test_a_module_that_is_called_twice_or_shares_a_weight():
    layer, other, x = nn.Linear(16, 16), nn.Linear(16, 16), torch.randn(8, 16)
    other.weight = layer.weight
    model = nn.Sequential(layer, nn.Tanh(), layer, layer, nn.GELU(), other)
    ulpine.assert_rounding(model, model, x, backward=True)
    assert (
        ulpine.judge(with_fault(model, "5", True), model, x, backward=True).first_wrong.module
        == "5"
    )
    untied = copy.deepcopy(model)
    untied[5].weight = nn.Parameter(layer.weight.detach().clone())
    assert ulpine.judge(untied, model, x, backward=True).first_wrong.key == "grad/0.weight"


class Stashing(nn.Module):
    """A tensor passes between modules that no hook sees."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.last = Keeping(), nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, x):
        return self.last(
            checkpoint(self.second, self.first(x), use_reentrant=False) * self.first.kept
        )


class Keeping(nn.Linear):
    def __init__(self):
        super().__init__(16, 16)

    def forward(self, x):
        self.kept = super().forward(x)
        return self.kept.tanh()


def test_a_gradient_that_bypasses_the_modules_borders():
    model, x = Stashing(), torch.randn(8, 16)
    broken = with_fault(model, "second", True)
    ulpine.assert_rounding(model, model, x, backward=True)
    assert ulpine.judge(broken, model, x, backward=True).first_wrong.module == "second"


def test_modules_that_divide_their_work_otherwise():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 4, 3))
    x = torch.randn(4, 3, 8, 8)
    model(x * 3 + 1)
    fused = copy.deepcopy(model.eval())
    fused[0], fused[1] = fuse_conv_bn_eval(fused[0], fused[1]), nn.Identity()
    assert "judged together" in ulpine.judge(fused, model, x).notes[-1]
    fused[0].bias.data += 0.001
    assert not ulpine.judge(fused, model, x)


def test_weights_that_the_candidate_lacks_are_named():
    class Fused(nn.Module):
        def __init__(self, layer):
            super().__init__()
            self.transposed = nn.Parameter(layer.weight.detach().T.clone())

        def forward(self, x):
            return x @ self.transposed

    model, x = nn.Linear(16, 8, bias=False), torch.randn(8, 16)
    with pytest.raises(ulpine.Error, match="no weight that equals `weight`"):
        ulpine.judge(Fused(model), model, x, backward=True)
    assert not ulpine.judge(copy.deepcopy(model).requires_grad_(False), model, x, backward=True)
    assert not ulpine.judge(lambda x: x @ model.weight.detach().T, model, x, backward=True)


def test_a_candidate_in_a_narrower_type_than_the_reference():
    model, x = model_and_input()
    narrow, broken = copy.deepcopy(model).bfloat16(), with_fault(model, "1.gate", False).bfloat16()
    reference = lambda x: model(x.float())
    ulpine.assert_rounding(narrow, reference, x.bfloat16(), backward=True)
    assert ulpine.judge(broken, reference, x.bfloat16()).first_wrong.module == "1.gate"


def test_a_compiled_candidate_is_judged_as_it_is_compiled():
    model, x = model_and_input()
    compiled = torch.compile(model, backend="aot_eager")
    assert not any(
        key.startswith("named/") for key in ulpine.judge(compiled, model, x, backward=True)
    )
    ulpine.assert_rounding(model, compiled, x)
    broken = torch.compile(with_fault(model, "1.gate", False), backend="aot_eager")
    assert ulpine.judge(broken, model, x).first_wrong.module == "1.gate"

    def miscompile(graph, _):
        return lambda *args: [own * 1.001 for own in graph(*args)]

    with pytest.raises(AssertionError, match="Without `torch.compile`"):
        ulpine.assert_rounding(torch.compile(model, backend=miscompile), model, x)


def test_arrays_are_those_of_each_module_given_its_own_input():
    model, x = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 4)), torch.randn(8, 16)
    judgement, hidden = ulpine.judge(model, model, x), model[0](x)
    exact = copy.deepcopy(model[1]).double()(hidden.double()).detach().numpy()
    found = judgement["output/0"]
    assert found.module == "1" and np.array_equal(
        judgement["named/0.output"].values, hidden.detach()
    )
    assert np.allclose(np.abs(found.values - exact), found.bounds, rtol=0, atol=0.01 * found.error)
    model[1].weight.data += 1
    with pytest.raises(ulpine.Error, match="weights have changed"):
        _ = found.bounds


def test_a_model_may_be_far_larger_than_the_memory():
    model, x = nn.Sequential(*(nn.Linear(128, 128) for _ in range(160))), torch.randn(4, 128)
    ulpine.assert_rounding(model, model, x, backward=True, memory=6 << 20)
    with pytest.raises(ulpine.Error, match="over the limit"):
        ulpine.judge(model, model, x, backward=True, memory=6 << 20, by_module=False)


def expect_the_same_from(executor):
    model, x = model_and_input()
    broken = with_fault(model, "1.gate", True).bfloat16()
    question = (broken, model.bfloat16(), x.bfloat16())
    there = ulpine.judge(*question, backward=True, executor=executor)
    assert there.to_json() == ulpine.judge(*question, backward=True).to_json()
    assert there.first_wrong.module == "1.gate"
    with pytest.raises(ulpine.Error, match="over the limit"):
        ulpine.judge(*question, executor=executor, memory=10)


def test_other_processes_need_no_pytorch():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        expect_the_same_from(executor)
        assert not executor.submit(eval, "'torch' in __import__('sys').modules").result()


def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        expect_the_same_from(client.get_executor())


def mlp():
    return nn.Sequential(
        nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 16), nn.LayerNorm(16)
    ), torch.randn(8, 16)


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.enable_grad])
def test_a_write_that_autograd_does_not_count_is_seen(mode):
    def candidate(x):
        y = model(x)
        y.detach().numpy()[:] *= 1.01
        return y

    model, x = mlp()
    with mode():
        assert ulpine.judge(candidate, model, x).first_wrong.module == ""


@pytest.mark.parametrize("backward", [False, True])
def test_an_operation_that_is_left_out_is_blamed_where_it_belongs(backward):
    model, x = mlp()
    broken = copy.deepcopy(model)
    broken[1] = nn.Identity()
    assert ulpine.judge(broken, model, x, backward=backward).first_wrong.module == "1"
    residual = lambda x: model[3](model[0](x) + x)
    assert (
        ulpine.judge(
            lambda x: model[3](model[0](x)), residual, x, backward=backward
        ).first_wrong.module
        == ""
    )


def test_a_gradient_that_only_one_side_stops():
    class Stop(nn.Module):
        def forward(self, x):
            return x.detach()

    class Residual(nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    stopping, x = Residual(nn.Linear(16, 16), Stop()), torch.randn(8, 16)
    passing = Residual(stopping[0], Wrapped(nn.Identity()))
    assert ulpine.judge(passing, stopping, x, backward=True).first_wrong.module == "1"
    assert ulpine.judge(stopping, passing, x, backward=True).first_wrong.module == "1"
    model, x = mlp()
    detaching = lambda x: model[3](model[0](x).detach())
    assert (
        ulpine.judge(
            detaching, lambda x: model[3](model[0](x)), x, backward=True
        ).first_wrong.module
        == ""
    )


def test_fused_and_rescaled_neighbours_pass_and_hide_no_later_fault():
    model, x = mlp()
    model.append(nn.Linear(16, 4))
    fused, rescaled = copy.deepcopy(model), copy.deepcopy(model)
    fused[0].register_forward_hook(lambda _, __, y: y.relu())
    fused[1] = nn.Identity()
    for weight, factor in [
        (rescaled[0].weight, 2),
        (rescaled[0].bias, 2),
        (rescaled[2].weight, 0.5),
    ]:
        weight.data *= factor
    for sound in (fused, rescaled):
        ulpine.assert_rounding(sound, model, x)
        assert ulpine.judge(with_fault(sound, "4", False), model, x).first_wrong.module == "4"
    ulpine.assert_rounding(fused, model, x, backward=True)


def test_a_narrow_type_in_one_module_excuses_no_other():
    class InAutocast(nn.Linear):
        def forward(self, x):
            with torch.autocast("cpu"):
                return super().forward(x).float()

    model, x = mlp()
    mixed = copy.deepcopy(model)
    mixed[0].__class__ = InAutocast
    ulpine.assert_rounding(mixed, model, x, backward=True)
    assert ulpine.judge(with_fault(mixed, "2", False, 1.0005), model, x).first_wrong.module == "2"


def test_an_intermediate_that_underflows_is_no_doubt():
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.path = nn.Identity()

        def forward(self, x):
            return x + self.path(x * 1e-4 * 2e-4)

    model, x = Scaled(), torch.randn(8, 16).half()
    ulpine.assert_rounding(model, model, x)
