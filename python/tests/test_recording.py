"""What a reference means. Bounds are held against exact fractions, and against PyTorch in f64."""

import copy
import random
from fractions import Fraction

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import ulpine
from torch import nn


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_a_number_keeps_all_of_its_digits(dtype):
    x = torch.randn(200).to(dtype)
    found = ulpine.bound(lambda x: F.leaky_relu(x * 0.1, 0.3), x)["output/0"]
    exact = [
        Fraction(own) * Fraction(0.1) * (1 if own > 0 else Fraction(0.3)) for own in x.tolist()
    ]
    errors = [abs(Fraction(value) - own) for value, own in zip(found.values, exact, strict=True)]
    assert all(error <= bound for error, bound in zip(errors, found.bounds, strict=True))
    assert found.error_lower <= max(errors) <= found.error <= 1.01 * max(errors)
    assert np.array_equal(found.values, F.leaky_relu(x * 0.1, 0.3).double())


def writes_to_views(x):
    out = x * 0.5
    column, flat = out[:, 0], out.view(-1)
    out[1:, ::2] = x[:-1, 1::2].exp()
    column += x[:, 3]
    out.T[2].mul_(x[:, 1])
    padded = torch.zeros(26, dtype=x.dtype)
    padded[1:-1] = flat.sin()
    return padded[2:] + out.flatten()


def writes_in_other_ways(x):
    y = x * 2
    y[y < 0] = 0.25
    y[[0, 2]] += x[:2]
    return (
        y.unsqueeze_(0).transpose_(1, 2).relu_().index_add(1, torch.tensor([1, 1]), x.T[None, :2])
    )


def stops_gradients(x):
    with torch.no_grad():
        size = x.abs().amax()
    y = x * 3
    y.data.clamp_(-2, 2)
    return x / size + x * x.detach() + x.data.sin() * y + (x.round() - x).detach()


class Detaching(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.mark_non_differentiable(size := x.abs())
        return x.detach().sin(), size

    @staticmethod
    def backward(ctx, gradient, _):
        return gradient * ctx.saved_tensors[0].cos()


def calls_a_function(x):
    with torch.no_grad():
        stopped, _ = Detaching.apply(x)
    sine, size = Detaching.apply(x * 2)
    return stopped * x + sine * size + Detaching.apply(x.detach())[0]


def differentiates(x):
    x = x if x.requires_grad else x.detach().requires_grad_()
    return torch.autograd.grad((x.sin() * x.tanh()).sum(), x, create_graph=True)[0]


def picks(x):
    order = x.argsort(-1)
    rows = F.embedding(torch.tensor([0, 2, 2, 3]), x * x, padding_idx=2)
    windows = (x + 1).unfold(1, 3, 1).sum(-1).mean()
    return (
        x.exp().gather(1, order) * rows + x.topk(2).values.sum() * windows + x.diagonal()[:, None]
    )


def masks(x):
    keep = torch.ones(4, 6, dtype=torch.bool).tril(1)
    keep[0, 0] = False
    return (x * 2).masked_fill(~keep, -torch.inf).softmax(-1) + torch.where(x.sin() > 0.1, x, 0.5)


def decomposed(x):
    return torch.einsum(
        "ij,kj->ik", F.glu(x), F.huber_loss(x, x * x, reduction="none")[:, :3]
    ).lerp(x[:, :4], 0.3)


@pytest.mark.parametrize(
    "reference",
    [
        writes_to_views,
        writes_in_other_ways,
        stops_gradients,
        calls_a_function,
        differentiates,
        picks,
        masks,
        decomposed,
    ],
)
def test_values_and_gradients_are_those_of_pytorch(reference):
    x = torch.randn(4, 6)
    wide = x.double().requires_grad_()
    y = reference(wide)
    cotangent = torch.randn(y.shape)
    y.backward(cotangent.double())
    report = ulpine.bound(reference, x, backward=True, cotangent=cotangent)
    for key, expected in [("output/0", y.detach()), ("grad/input/x", wide.grad)]:
        errors = np.abs(report[key].values - expected.numpy())
        assert report[key].status == "tight" and report[key].error < 1e-4
        assert np.allclose(errors, report[key].bounds, rtol=0, atol=0.01 * errors.max() + 1e-12)
    ulpine.assert_rounding(reference, reference, x, backward=True)


def test_an_out_argument_is_written():
    def reference(x):
        out = torch.empty(0)
        torch.add(x, x.flip(0), alpha=0.3, out=out)
        return out

    ulpine.assert_rounding(lambda x: x + 0.3 * x.flip(0), reference, torch.randn(64))


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.scale, self.shift = nn.Linear(16, 16), 0.5, torch.zeros(16)

    def forward(self, x):
        return self.layer(x) * self.scale + self.shift


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.layer.weight.data.mul_(1.01),
        lambda model: setattr(model, "scale", 0.501),
        lambda model: setattr(model, "shift", torch.ones(16)),
        lambda model: model.shift.numpy().fill(0.01),
        lambda model: setattr(model, "layer", nn.Linear(16, 16)),
    ],
)
def test_nothing_is_stale_in_a_second_call(change):
    model, x = Scaled(), torch.randn(8, 16)
    before = model(x).detach()
    ulpine.assert_rounding(before, model, x)
    change(model)
    assert not ulpine.judge(before, model, x)
    ulpine.assert_rounding(model, model, x)


def test_tied_equal_and_foldable_weights_keep_their_names_and_gradients():
    layers = [
        nn.Conv1d(4, 4, 1),
        nn.BatchNorm1d(4),
        nn.LayerNorm(8),
        nn.Linear(8, 8),
        nn.LayerNorm(8),
        nn.Linear(8, 8),
    ]
    model, x = nn.Sequential(*layers).eval(), torch.randn(3, 4, 8)
    model[5].weight = model[3].weight
    wide, cotangent = copy.deepcopy(model).double(), torch.randn(3, 4, 8)
    wide(x.double()).backward(cotangent.double())
    report = ulpine.bound(model, x, backward=True, cotangent=cotangent)
    assert set(report) == {
        "output/0",
        "grad/input/input",
        *(f"grad/{name}" for name, _ in model.named_parameters()),
    }
    for name, weight in wide.named_parameters():
        found = report[f"grad/{name}"]
        assert (np.abs(found.values - weight.grad.numpy()) <= found.bounds + 1e-12).all()


def test_a_half_model_rounds_where_pytorch_does():
    model, x = (
        nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64)).half(),
        torch.randn(32, 64).half(),
    )
    found = ulpine.bound(model, x)["output/0"]
    assert (found.values == model(x).detach().double().numpy()).mean() > 0.98
    with torch.autocast("cpu", torch.bfloat16):
        assert ulpine.bound(model.float(), x.float())["output/0"].error > 4 * found.error


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.ReLU(inplace=True), nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(0.5)
        )
        self.register_buffer("mean", torch.zeros(8))

    def forward(self, x, cache):
        cache.append(x)
        self.calls = getattr(self, "calls", 0) + 1
        self.mean = 0.9 * self.mean + 0.1 * x.mean(0).detach()
        return (
            self.layers(x) * (len(cache) + self.calls + random.random() + np.random.rand())
            + self.mean
        )


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: lambda *args: model(*args)])
def test_modules_arguments_gradients_and_random_states_are_left_alone(wrap):
    model, x, cache = Stateful(), torch.randn(16, 8), []
    model.layers[1].bias.grad = torch.ones(8)
    states = lambda: (
        torch.get_rng_state().tolist(),
        random.getstate(),
        np.random.get_state()[1:3][1],
    )
    before = copy.deepcopy((model.state_dict(), x, states()))
    ulpine.assert_rounding(wrap(model), wrap(model), x, cache, backward=True)
    ulpine.bound(wrap(model), x, cache, backward=True)

    assert all(torch.equal(own, before[0][name]) for name, own in model.state_dict().items())
    assert (
        torch.equal(x, before[1]) and not x.requires_grad and cache == [] and states() == before[2]
    )
    assert model.layers[1].weight.grad is None and torch.equal(
        model.layers[1].bias.grad, torch.ones(8)
    )
    assert all(
        own.training and not own._forward_hooks and not own._forward_pre_hooks
        for own in model.modules()
    )


def test_the_users_own_backward_pass_still_runs():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8)), torch.randn(16, 8)
    loss = model(x).square().sum()
    ulpine.assert_rounding(model, model, x, backward=True)
    loss.backward()
    assert model[0].weight.grad.abs().sum() > 0


def test_other_random_numbers_are_an_error_and_not_a_verdict():
    other = lambda x: x * (torch.rand(3, *x.shape)[1] > 0.5) * 2
    with pytest.raises(ulpine.Error, match="eval"):
        ulpine.judge(other, lambda x: F.dropout(x, 0.5), torch.randn(64))


NORM, CACHE = nn.BatchNorm1d(4), torch.zeros(4, 4)
CACHE_START = CACHE[:2]


class Spectral(nn.Module):
    def forward(self, x):
        return torch.linalg.svdvals(x)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (
            nn.Sequential(nn.ReLU(), Spectral()),
            r"`linalg_svdvals` in `1`, at .*test_recording.py:\d+, .*svd",
        ),
        (torch.lgamma, "lgamma"),
        (lambda x: (x.sin() * 10).long() ** 2, "integers"),
        (lambda x: setattr(x, "data", x * 3) or x, "`data`"),
        (lambda x: NORM(x) + NORM.running_mean, "batch_norm.*statistics"),
        (lambda x: CACHE[:2].copy_(x[:2]) + CACHE_START, "written to through another"),
        (lambda x: F.interpolate(x[None, None], scale_factor=(1.1, 2), mode="bilinear"), "scale"),
        (lambda x: torch.fft.rfft(x).abs(), "fft_rfft.*complex"),
        (lambda x: x.sin().cummax(0).values, "cummax.*computed floats"),
        (
            lambda x: x.scatter_reduce(0, x.sin().argsort(0), x, "mean"),
            "indices that depend on computed floats",
        ),
        (lambda x: F.one_hot(x.sin().argmax(0)) * 1.0, "data-dependent"),
        (lambda x: x if x.sum() > 0 else -x, "data-dependent"),
        (lambda x: x / x.max().item(), "data-dependent"),
        (lambda x: x * len(x[x.sin() > 0]), "data-dependent"),
        (lambda x: torch.from_numpy(np.exp(x.numpy())), "numpy"),
        (lambda x: (x.view(torch.int32) >> 1).view(torch.float32), "bits"),
    ],
)
def test_what_has_no_exact_meaning_is_refused_by_name(reference, cause):
    with pytest.raises(ulpine.UnsupportedError, match=cause):
        ulpine.bound(reference, torch.randn(4, 4))


def test_an_operator_that_no_result_needs_is_no_obstacle():
    def reference(x):
        torch.linalg.svdvals(x)
        assert not x.exp().isnan().any()
        return x.exp()

    ulpine.assert_rounding(torch.exp, reference, torch.randn(4, 4))


@pytest.mark.parametrize(
    ("candidate", "options", "cause"),
    [
        (lambda x: x[:2], {}, r"has shape \[2, 4\]"),
        (lambda x: (x, x), {}, "has the tensors"),
        (lambda x: None, {}, "has the tensors"),
        (lambda x: x.to(torch.complex64), {}, "complex64"),
        (lambda x: x.long(), {}, "I64"),
        (torch.exp, {"profile": "nearest"}, "there is no profile"),
        (torch.exp, {"memory": 10}, "`memory=`"),
        (torch.exp, {"cotangent": torch.ones(4, 4)}, "backward=True"),
        (torch.exp, {"cotangent": torch.ones(4), "backward": True}, "cotangent.*shape"),
    ],
)
def test_a_question_that_does_not_fit_is_an_error(candidate, options, cause):
    with pytest.raises(ulpine.Error, match=cause):
        ulpine.judge(candidate, torch.exp, torch.randn(4, 4), **options)


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers(layer):
    model = layer(8, 16, num_layers=2, bidirectional=True)
    ulpine.assert_rounding(model, model, torch.randn(5, 3, 8), backward=True)


def test_positions_that_are_rounded_down_agree_with_their_indices():
    resize = lambda x: F.interpolate(x, scale_factor=3, mode="bicubic")
    assert ulpine.bound(resize, torch.randn(1, 2, 5, 5))["output/0"].error < 1e-4


def test_a_bound_is_refused_if_the_recording_has_missed_a_write():
    def reference(x):
        y = x * 2
        with torch._C.DisableTorchFunction():
            y.numpy()[:] = 1
        return y

    with pytest.raises(ulpine.UnsupportedError, match="far from"):
        ulpine.bound(reference, torch.randn(8))


@pytest.mark.parametrize("norm", [None, nn.LayerNorm(16)])
@pytest.mark.parametrize(
    "case", ["no_grad", "frozen", "trained", "not nested", "padded on the left"]
)
def test_an_encoder_means_its_own_results_for_padding(case, norm):
    layer = nn.TransformerEncoderLayer(16, 2, 32, 0.0, batch_first=True)
    model = nn.TransformerEncoder(layer, 2, norm, enable_nested_tensor=case != "not nested").eval()
    model.requires_grad_(case != "frozen")
    x, padding = torch.randn(2, 6, 16), torch.arange(6) >= torch.tensor([[5], [3]])
    options = {"src_key_padding_mask": padding.flip(1) if case == "padded on the left" else padding}
    with torch.set_grad_enabled(case in ("frozen", "trained")):
        y = model(x, **options)
        assert (y[1, 3:] == 0).all() == (case in ("no_grad", "frozen"))
        ulpine.assert_rounding(model, model, x, **options)
        ulpine.assert_rounding(y, model, x, **options)
        assert not ulpine.judge(y + 0.01 * padding[..., None], model, x, **options).passes
    ulpine.assert_rounding(model, model, x, backward=True, **options)
