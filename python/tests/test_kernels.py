"""One line for one kernel."""

import importlib.util
import math
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import ulpine
from processes import run_python

TYPES = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


def softmax(x):
    return x.softmax(-1)


def rms_norm(x, weight, eps=1e-6):
    wide = x.double() if x.dtype == torch.float64 else x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype) * weight


def attention(q, k, v):
    return (q @ k.mT / math.sqrt(q.shape[-1])).softmax(-1) @ v


@pytest.mark.parametrize("dtype", TYPES)
def test_a_sound_kernel_passes_and_a_wrong_one_fails_in_every_type(dtype):
    qkv = [torch.randn(1, 2, 48, 32).to(dtype) for _ in range(3)]
    ulpine.assert_rounding(F.scaled_dot_product_attention, attention, *qkv, backward=True)
    with pytest.raises(AssertionError, match="suspicious|impossible"):
        wrong = lambda *qkv: F.scaled_dot_product_attention(*qkv, scale=1.05 / math.sqrt(32))
        ulpine.assert_rounding(wrong, attention, *qkv, backward=True)


def attention_by_einsum(q, k, v):
    scores = torch.einsum("bhqd,bhkd->bhqk", q, k) / math.sqrt(q.shape[-1])
    return torch.einsum("bhqk,bhkd->bhqd", scores.float().softmax(-1).to(v.dtype), v)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    "reference", [attention, attention_by_einsum, F.scaled_dot_product_attention]
)
def test_fused_attention_may_take_its_gradient_from_its_stored_output(reference, dtype):
    """That shows where rows are peaked, as these are with scores of about ±9."""

    def with_wrong_gradient(q, k, v):
        return F.scaled_dot_product_attention(q, k + 0.05 * (k - k.detach()), v)

    for seed in range(8):
        torch.manual_seed(seed)
        qkv = (3 * torch.randn(3, 4, 8, 4, 16)).to(dtype)
        ulpine.assert_rounding(F.scaled_dot_product_attention, reference, *qkv, backward=True)
        assert not ulpine.judge(with_wrong_gradient, reference, *qkv, backward=True).passes


@pytest.mark.parametrize("widen", [torch.Tensor.float, torch.Tensor.double])
def test_a_reference_that_only_widens_its_inputs_says_nothing_of_types(widen):
    qkv = [torch.randn(1, 2, 48, 32).bfloat16() for _ in range(3)]
    exact = lambda *qkv: attention(*map(widen, qkv))
    assert ulpine.judge(attention, exact, *qkv, backward=True).profiles == ["bf16"]
    ulpine.assert_rounding(attention, exact, *qkv, backward=True)
    assert not ulpine.judge(lambda *qkv: attention(*qkv) * 1.02, exact, *qkv)


def test_the_references_own_casts_are_held_against_the_candidate():
    x = torch.randn(8, 4096).bfloat16().abs()
    in_f32 = lambda x: x.float().sum(-1).to(x.dtype)

    def in_bf16(x):
        total = torch.zeros(8, dtype=x.dtype)
        for part in x.split(8, -1):
            total += part.sum(-1)
        return total

    ulpine.assert_rounding(lambda x: x.sum(-1), in_f32, x)
    assert not ulpine.judge(in_bf16, in_f32, x)


class Swish(torch.autograd.Function):
    slope_factor = 1.0

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        gate = x.sigmoid()
        return gradient * gate * (1 + Swish.slope_factor * x * (1 - gate))


@pytest.mark.parametrize("reference", [F.silu, Swish.apply])
def test_a_custom_backward_pass(reference, monkeypatch):
    x = torch.randn(32, 64)
    ulpine.assert_rounding(Swish.apply, reference, x, backward=True)
    monkeypatch.setattr(Swish, "slope_factor", 1.001)
    judgement = ulpine.judge(Swish.apply, reference, x, backward=True)
    assert judgement["output/0"].verdict == "consistent"
    assert judgement.first_wrong.key == next(key for key in judgement if "grad" in key)
    assert judgement.first_wrong.is_backward


TRITON = """
    import torch, triton, triton.language as tl

    @triton.jit
    def kernel(out, x, stride, count, FILL: tl.constexpr, BLOCK: tl.constexpr):
        row, columns = tl.program_id(0), tl.arange(0, BLOCK)
        scores = tl.load(x + row * stride + columns, mask=columns < count, other=FILL)
        powers = tl.exp(scores - tl.max(scores, 0))
        tl.store(out + row * count + columns, powers / tl.sum(powers, 0), mask=columns < count)

    def softmax(x, fill=-float("inf")):
        out = torch.empty(x.shape)
        kernel[(len(x),)](out, x, x.stride(0), x.shape[1], fill, 128)
        return out
"""


def test_a_triton_kernel_under_its_interpreter(tmp_path, monkeypatch):
    if importlib.util.find_spec("triton") is None:
        pytest.skip("Triton has no build for this platform")
    (tmp_path / "kernels.py").write_text(textwrap.dedent(TRITON))
    script = """
        import torch, ulpine, kernels
        x, reference = torch.randn(16, 100), lambda x: x.softmax(-1)
        ulpine.assert_rounding(kernels.softmax, reference, x)
        assert not ulpine.judge(lambda x: kernels.softmax(x, fill=-9.0), reference, x)
        assert not ulpine.judge(kernels.softmax, reference, x.T.contiguous().T)
    """
    # Triton reads the variable when it is imported.
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    run_python(script, tmp_path)


LAYOUTS = {
    "transposed": lambda x: x.mT,
    "sliced": lambda x: x[..., 1::2],
    "expanded": lambda x: x[:1].expand(3, -1, -1, -1),
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_candidate_gets_the_layout_that_was_given(layout):
    x, seen = LAYOUTS[layout](torch.randn(2, 3, 8, 16).bfloat16()), []

    def candidate(x):
        seen.append((x.stride(), x.storage_offset()))
        return softmax(x)

    ulpine.assert_rounding(candidate, softmax, x, backward=True)
    assert seen == [(x.stride(), x.storage_offset())]


def test_a_sparse_input():
    x, weight = torch.randn(16, 16).relu().to_sparse(), torch.randn(16, 8)
    ulpine.assert_rounding(torch.sparse.mm, torch.matmul, x, weight)


@dataclass
class Moments:
    mean: torch.Tensor
    others: dict


def moments(x, *, weights, dim):
    parts = {
        "pair": (x.var(dim), None, [x * weights["w"]]),
        "count": (x > 0).sum(),
        "label": "text",
    }
    return Moments(x.mean(dim), parts)


def test_keyword_arguments_and_nested_outputs():
    x, given = torch.randn(8, 32), {"weights": {"w": torch.randn(32)}, "dim": 1}
    judgement = ulpine.judge(moments, moments, x, **given, backward=True)
    assert judgement and set(judgement) == {
        *("output/mean", "output/others.pair.0", "output/others.pair.2.0"),
        *("grad/input/x", "grad/input/weights.w"),
    }
    assert judgement["output/0"] is judgement["output/mean"]

    def miscounts(x, **given):
        result = moments(x, **given)
        result.others["count"] += 1
        return result

    assert "`output/others.count` differs" in ulpine.judge(miscounts, moments, x, **given).notes[0]


def test_keywords_that_have_the_names_of_options():
    shifted = lambda x, backward: x.roll(-1 if backward else 1, 0) * 0.1
    ulpine.assert_rounding(shifted, shifted, torch.randn(9), kwargs={"backward": True})


def test_a_tensor_that_is_given_twice_is_one_input():
    x = torch.randn(1, 1, 8, 8)
    assert list(ulpine.judge(attention, attention, x, x, x, backward=True))[1:] == ["grad/input/q"]


def test_results_that_are_computed_already():
    x, weight = torch.randn(16, 64, requires_grad=True), torch.randn(64)
    y = rms_norm(x, weight)
    assert ulpine.judge(y, rms_norm, x, weight) and not ulpine.judge(y * 1.001, rms_norm, x, weight)
    assert ulpine.judge(y.detach().numpy(), rms_norm, x.detach().numpy(), weight.numpy())
    assert "grad/input/x" in ulpine.judge(y, rms_norm, x, weight, backward=True)

    cotangent = torch.randn_like(y)
    results = {"output/0": y, "grad/input/0": torch.autograd.grad(y, x, cotangent)[0]}
    assert ulpine.judge(results, rms_norm, x, weight, backward=True, cotangent=cotangent)
    assert not ulpine.judge(results, rms_norm, x, weight, backward=True, cotangent=-cotangent)
    with pytest.raises(ulpine.Error, match="need the `cotangent`"):
        ulpine.judge(results, rms_norm, x, weight, backward=True)
    with pytest.raises(ulpine.Error, match="no key such as"):
        ulpine.judge({"output/0": y}, rms_norm, x, weight, backward=True, cotangent=cotangent)


def test_a_kernel_in_numpy():
    def in_numpy(x):
        powers = np.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    ulpine.assert_rounding(in_numpy, softmax, torch.randn(8, 32).numpy()[::-1].astype(">f4"))


@pytest.mark.parametrize("fill", [0.0, math.nan, math.inf])
def test_garbage_fails(fill):
    assert not ulpine.judge(lambda x: x * 0 + fill, softmax, torch.randn(8, 32).bfloat16())


def test_a_gradient_that_is_missing_or_should_not_be_there():
    x, y = torch.randn(8, 8), torch.randn(8, 8)
    detached = lambda x, y: x * y.detach()
    with pytest.raises(AssertionError, match="gives `input/y` no gradient"):
        ulpine.assert_rounding(detached, lambda x, y: x * y, x, y, backward=True)
    assert ulpine.judge(torch.mul, detached, x, y, backward=True).first_wrong.key == "grad/input/y"
    ulpine.assert_rounding(detached, torch.mul, x.requires_grad_(), y, backward=True)


def test_a_backward_pass_that_drops_digits_of_its_cotangent_fails():
    def candidate(x):
        y = x * 3
        y.register_hook(lambda gradient: gradient.bfloat16().float())
        return y

    assert not ulpine.judge(candidate, lambda x: x * 3, torch.randn(64), backward=True)


def test_a_gradient_that_the_cotangent_makes_zero_tests_nothing():
    x, ones = torch.randn(8, 32), torch.ones(8, 32)
    assert (
        ulpine.judge(softmax, softmax, x, backward=True, cotangent=ones).verdict == "inconclusive"
    )
    with pytest.raises(ulpine.Error, match="makes `grad/input/x` 0"):
        ulpine.bound(softmax, x, backward=True, cotangent=ones)


def test_the_profile_follows_from_types_and_from_autocast():
    x, weight = torch.randn(16, 64), torch.randn(32, 64)
    in_f32 = lambda x, weight: F.linear(x, weight).float()
    assert ulpine.judge(in_f32, F.linear, x, weight).profiles == ["any-order"]
    assert ulpine.judge(F.linear, F.linear, x.double(), weight.double()).profiles == ["f64"]
    judgement = ulpine.judge(torch.autocast("cpu", torch.float16)(in_f32), F.linear, x, weight)
    assert judgement and judgement.profiles == ["f16"]

    in_secret = lambda x, weight: F.linear(x.bfloat16(), weight.bfloat16()).float()
    assert "the profile `bf16`" in "".join(ulpine.judge(in_secret, F.linear, x, weight).notes)
    assert ulpine.judge(in_secret, F.linear, x, weight, profile="bf16")


def test_the_profile_of_a_gpu_follows_from_the_flags(tmp_path):
    script = """
        import torch
        from ulpine._torch.profiles import Backend

        profiles = lambda backward: [Backend({"cuda"}).profile(own, backward) for own in ("float32", "bfloat16")]
        assert profiles(False) == ["cuda", "bf16"]
        torch.set_float32_matmul_precision("high")
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        assert profiles(False) == ["tf32", "bf16-f32-sums"] and profiles(True) == ["tf32", "bf16"]
    """
    run_python(script, tmp_path)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_are_judged_where_the_caller_has_turned_them_off(mode):
    with mode():
        judgement = ulpine.judge(softmax, softmax, torch.randn(4, 16), backward=True)
    assert judgement and "grad/input/x" in judgement


def test_what_the_reference_writes_to_an_argument_is_judged():
    def store(cache, keys):
        cache[2:4] = keys * 0.1

    cache, keys = torch.zeros(8, 16), torch.randn(2, 16)
    assert ulpine.judge(store, store, cache, keys)["output/cache.written"].verdict == "consistent"
    assert not ulpine.judge(lambda cache, keys: None, store, cache, keys) and not cache.any()
    ulpine.assert_rounding(torch.relu, torch.relu_, keys, backward=True)


def test_dictionaries_with_some_other_keys_are_not_paired_by_position():
    with pytest.raises(ulpine.Error, match="has the tensors"):
        ulpine.judge(lambda x: {"b": x, "c": -x}, lambda x: {"a": x, "b": -x}, torch.randn(4))
