"""Indices that depend on computed floats."""

import pytest
import torch
import torch.nn.functional as F
import ulpine
from torch import nn


def best(x):
    return x.sin().argmax(1)


def two_best(x):
    return x.sin().topk(2).indices


def sampled(mode, padding):
    return lambda x: F.grid_sample(
        x[None, None], x.sin().view(1, 3, 6, 2) * 1.3, mode, padding, False
    )


CHOICES = {
    "topk": lambda x: x.sin().topk(3, 0, largest=False).values,
    "sort": lambda x: x.sin().sort(descending=True).values * x,
    "argsort": lambda x: x.gather(1, x.sin().argsort(1)),
    "kthvalue": lambda x: x.sin().kthvalue(2).values + x.cos().median(0).values,
    "rows": lambda x: x[two_best(x)] + x[:, best(x)][:, None],
    "pairs": lambda x: x[torch.arange(6)[:, None], two_best(x)],
    "embedding": lambda x: F.embedding(two_best(x), x, padding_idx=2),
    "scatter": lambda x: x.scatter(1, two_best(x), x[:, :2].exp()) + x.scatter(1, two_best(x), 0.1),
    "scatter_add": lambda x: x.scatter_add(0, two_best(x), x[:, :2].exp()),
    "scatter_reduce": lambda x: x.scatter_reduce(0, two_best(x), x[:, :2].exp(), "prod"),
    "index_add": lambda x: x.index_add(1, best(x), x.exp(), alpha=0.3),
    "index_put": lambda x: x.index_put((best(x),), x.exp(), accumulate=True),
    "one_hot": lambda x: F.one_hot(two_best(x), 6).sum(1) * x,
    "integers": lambda x: x[(best(x) - 3) // 2] + x[(best(x) - 3) % 4] + x[(best(x) - 3).fmod(2)],
    "bilinear": sampled("bilinear", "zeros"),
    "nearest": sampled("nearest", "reflection"),
    "bicubic": sampled("bicubic", "reflection"),
    "bicubic at a border": sampled("bicubic", "border"),
}


@pytest.mark.parametrize("name", CHOICES)
def test_values_and_gradients_are_those_of_pytorch(name):
    reference, x = CHOICES[name], torch.randn(6, 6)
    ulpine.assert_rounding(reference, reference, x, backward=True)
    ulpine.assert_rounding(reference, reference, x.double(), backward=True)
    assert not ulpine.judge(lambda x: reference(x).flip(-1), reference, x).passes


def test_a_choice_that_rounding_changes_is_an_error_and_no_fault():
    table = torch.tensor([10.0, 30.0])

    def reference(x):
        return table[(x + 1).argmax(0, keepdim=True)]

    x = torch.tensor([0.0, 1e-9])
    assert 20 <= ulpine.bound(reference, x)["output/0"].error < 20.2
    assert ulpine.judge(reference, reference, x).verdict in ("consistent", "inconclusive")


class Router(nn.Module):
    def __init__(self, skipped):
        super().__init__()
        self.scores, self.skipped = nn.Linear(16, 8), skipped

    def forward(self, x):
        weights, chosen = self.scores(x).softmax(-1).topk(2 + self.skipped)
        return weights[:, self.skipped :], chosen[:, self.skipped :]


class Experts(nn.Module):
    def __init__(self, skipped=0):
        super().__init__()
        self.router, self.matrices = Router(skipped), nn.Parameter(torch.randn(8, 16, 16) / 4)

    def forward(self, x):
        weights, chosen = self.router(x)
        return ((self.matrices[chosen] @ x[:, None, :, None])[..., 0] * weights[..., None]).sum(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_mixture_of_experts_passes_and_a_wrong_router_is_found(dtype):
    reference, wrong, x = Experts().to(dtype), Experts(1).to(dtype), torch.randn(32, 16).to(dtype)
    ulpine.assert_rounding(reference, reference, x, backward=True)
    wrong.load_state_dict(reference.state_dict())
    assert ulpine.judge(wrong, reference, x).first_wrong.module == "router"
