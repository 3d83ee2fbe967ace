"""`ProductBound` is at least the product of its two matrices of sizes, at any length.

The code is run on one term, which stands for each, and must meet the premises of
`a_product_of_sizes_is_bounded` in `coq/Products.v`.
"""

from functools import partial

from ..contracts import directed
from ..contracts.contract import calls, summary
from ..contracts.directed import are_finite, is_size
from ..contracts.products import compounded, is_converted, regains
from ..logic import growth, rounding
from ..logic.path import assume, decide, show, truth
from ..logic.rounding import MIN_NORMAL, U
from ..logic.terms import Term, all_of, any_of, implies, not_, power_of_two
from ..products import buffers
from ..products.buffers import Count, Elements
from ..products.singles import Single, SingleInterpreter
from ..registry import claim, claim_for_each
from ..rust.floats import Float, quotient
from ..rust.integers import Int
from ..rust.values import NONE, Struct, Value, some, struct

SIZES = "graph::primitive::sizes"
ONE = Int(1, "usize")
_NOT_IN_F32 = struct("Factor::F64")
U32, MIN_NORMAL32 = power_of_two(-24), power_of_two(-126)
# What an entry may lose on its way to f32.
LOSS = (1 + U32) * (1 + U)


def _is_zero_or_above(x: Float, least: Term) -> Term:
    return any_of(x.value == 0, x.value >= least)


def _is_scale(scale: Float) -> Term:
    return all_of(scale.is_finite, scale.value >= 1, scale.value <= power_of_two(128))


def _is_in_f32(narrow: Float, entry: Float, scale: Float) -> Term:
    is_above = entry.value * scale.value <= LOSS * narrow.value
    return all_of(are_finite(narrow, entry), is_above, _is_zero_or_above(narrow, power_of_two(-63)))


def _is_in_f64(wide: Float, entry: Float, regain: Float) -> Term:
    is_above = wide.value >= entry.value * regain.value
    is_normal = _is_zero_or_above(wide, power_of_two(-511))
    if_finite = implies(wide.is_finite, are_finite(entry, regain), is_above, is_normal)
    return implies(is_size(regain), is_size(wide), if_finite)


def _run(code: str, summaries: dict[str, Value], **names: Value) -> Value:
    always = directed.SUMMARIES | buffers.SUMMARIES | {"Factor::len": lambda _: ONE}
    return SingleInterpreter(always | summaries).run(SIZES, code, **names)


def _unknown_size(name: str) -> Float:
    assume(is_size(size := Float.unknown(name)))
    return size


def _sizes(entry: str, unit: Float, factor: Struct = _NOT_IN_F32) -> Struct:
    return struct("Sizes", factor=factor, entry=struct(f"Entry::{entry}"), unit=unit)


def _reading(entry: Float) -> dict[str, Value]:
    return {"Sizes::read": lambda _sizes, _start, out: out.write(entry)}


@claim_for_each(["stored in f32", "read in f64"])
def entries_in_f32_lose_little(kind: str) -> None:
    if kind == "stored in f32":
        entry = abs(stored := Float.unknown("stored"))
        assume(_is_zero_or_above(entry, power_of_two(-149)))
        factor = struct("Factor::F32", struct("Matrix", data=Elements(Single(stored))))
        sizes = _sizes("Size", Float.of(1.0), factor)
    else:
        entry, unit = _unknown_size("entry"), Float.unknown("unit")
        assume(unit.is_finite, unit.value >= U, unit.value <= 1)
        rounding.floats_are_apart(entry, Float.of(0.0))
        sizes = _sizes("Radius", unit)

    def signs(tile: Elements) -> Struct:
        return struct("Signs", not_finite=not_(tile.one.widened.is_finite))

    summaries = _reading(entry) | {"Signs::of_f32": signs}
    scale, narrow = _run("(sizes.scale(), sizes.in_f32())", summaries, sizes=sizes)
    show("the scale", True, _is_scale(scale))
    if narrow.variant == "Some":
        show("the entry", True, _is_in_f32(narrow._0.one.widened, entry, scale))


@claim
def entries_in_f64_lose_nothing() -> None:
    entry, regain = _unknown_size("entry"), Float.unknown("regain")
    sizes = _sizes("Radius", Float.of(1.0))
    wide = _run("sizes.in_f64(regain)", _reading(entry), sizes=sizes, regain=regain).one
    show("the entry", True, _is_in_f64(wide, entry, regain))


@claim
def bound_regains_every_rounding() -> None:
    a, b = (struct("Sizes", factor=struct("Factor", name)) for name in "ab")
    entries = {own: _unknown_size("entry") for own in (a, b)}
    scales = {own: Float.unknown("scale") for own in (a, b)}
    terms, deepest, computed = (
        Count.unknown("terms"),
        Count.unknown("deepest"),
        _unknown_size("sum"),
    )
    assume(deepest.value >= 1, *map(_is_scale, scales.values()))
    # What each call of `depth` and of a kernel was given.
    orders: list[int] = []
    factors: list[Float] = []

    def in_f32(sizes: Struct) -> Struct:
        if not decide(truth("fits f32")):
            return NONE
        assume(_is_in_f32(narrow := Float.unknown("narrow"), entries[sizes], scales[sizes]))
        return some(Elements(narrow))

    def in_f64(sizes: Struct, regain: Float) -> Elements:
        assume(_is_in_f64(wide := Float.unknown("wide"), entries[sizes], regain))
        return Elements(wide)

    def depth(order: Struct, length: Count, index: Int) -> Count:
        show("the depth is the first term's", True, length is terms, int(index) == 0)
        orders.append(int(order._0))
        return deepest

    def gemm(result: Value, left: Elements, right: Elements, out: Elements, order: Struct) -> Value:
        orders.append(int(order._0))
        factors.extend([left.one, right.one])
        return out.write(result)

    summaries = {
        "up::compounded": summary("compounded", lambda r, u, n: compounded(r, u, n.value)),
        "sizes::depth": depth,
        "Sizes::in_f32": in_f32,
        "Sizes::in_f64": in_f64,
        "Sizes::scale": lambda sizes: scales[sizes],
        "Factor::shape": lambda own: (ONE, terms) if own is a.factor else (terms, ONE),
        "Factor::over": lambda _, data: data,
        "gemm::gemm_f32": partial(gemm, Single(computed)),
        "gemm::gemm_f64": partial(gemm, computed),
    }
    code = "{ let bound = ProductBound::of(a, b); bound.read(0, out); bound }"
    is_narrow = _run(code, summaries, a=a, b=b, out=(out := Elements())).variant == "Scaled"
    least, u = (MIN_NORMAL32, U32) if is_narrow else (MIN_NORMAL, U)
    show("it compounds once", True, len(calls("compounded")) == 1)
    [(_, unit, _)], bound = calls("compounded"), out.one
    show("it allows for the kernel", True, len(set(orders)) == 1, unit.value >= u)

    # A kernel spreads an infinity or a NaN, and by Coq's theorem its sum does not underflow.
    assume(implies(computed.is_finite, are_finite(*factors), _is_zero_or_above(computed, least)))
    growth.growth_starts_at_one(unit.value, 0)
    growth.growth_rises(unit.value, 0, deepest.value)
    for others in range(1, 4):
        growth.growths_multiply(unit.value, deepest.value + (others - 1), 1)
    show("the bound is a size", True, is_size(bound))
    assume(bound.is_finite)
    show("all is finite", True, are_finite(computed, *entries.values()))

    (x, y), (left, right), (of_x, of_y) = entries.values(), factors, scales.values()
    most = growth.growth(unit.value, deepest.value)
    scale = (
        quotient(LOSS * LOSS, of_x.value * of_y.value)
        if is_narrow
        else quotient(power_of_two(0), most)
    )
    show("each term", True, is_converted(x.value * y.value, left.value * right.value, scale, least))
    show("the sum", True, regains(bound.value, computed.value, scale, unit.value, deepest.value))
