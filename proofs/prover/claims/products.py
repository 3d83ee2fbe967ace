"""The radius that `matmul::enclose` gives a product of any length meets Coq's premises.

The code is run on one term, which stands for each. `depths.py`, `sizes.py` and `exact_products.py`
prove what is assumed here of the functions that it calls.
"""

import inspect
import operator
from dataclasses import dataclass
from itertools import product

from ..contracts import directed
from ..contracts.ball import unknown_ball
from ..contracts.contract import calls, summary
from ..contracts.directed import are_finite, is_size
from ..contracts.products import PREMISES, compounded, covers_sum, covers_term
from ..coq_runner import SOURCES, check
from ..logic import growth, rounding
from ..logic.coq import proposition
from ..logic.path import assume, decide, show, symbol, truth
from ..logic.rounding import U
from ..logic.statements import Statement
from ..logic.terms import Term, all_of, implies, power_of_two, real, size
from ..products import buffers
from ..products.buffers import AnyIndex, BufferInterpreter, Count, Elements
from ..registry import claim, claim_for_each, register
from ..rust import floats
from ..rust.floats import Float
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.values import Opaque, Struct, Type, Value, struct

MATMUL = "graph::primitive::matmul"
KINDS = ["Elements", "F32", "F64"]


@dataclass(frozen=True, eq=False)
class _Bound(Opaque):
    """A `ProductBound`, with the product of this term's entries and the sum of all of those."""

    value: Float
    term: Term
    total: Term

    type = Type("ProductBound")

    def method(self, name: str, arguments: list[Value]) -> Value:
        return arguments[1].write(self.value) if name == "read" else NotImplemented


def _factor(kind: str, name: str) -> tuple[Struct, Struct]:
    """A factor, and the ball of its element."""
    ball = unknown_ball(name)
    assume(is_size(ball.rad))
    if kind != "Elements":
        ball = struct("Ball", mid=ball.mid, rad=Float.of(0.0))
    data = Elements(ball if kind == "Elements" else ball.mid)
    return struct(f"Factor::{kind}", struct("Matrix", data=data)), ball


def _answering(answer: Value, *expected: Value) -> Value:
    """Stands for a function that must be called with just these arguments."""

    def call(*given: Value) -> Value:
        show("it asks about this product", True, *map(operator.is_, given, expected))
        return answer

    return call


@claim_for_each(f"{a} by {b}" for a, b in product(KINDS, KINDS))
def radius_covers_every_term(kinds: str) -> None:
    (left, a), (right, b) = map(_factor, kinds.split(" by "), "ab")
    terms, depth, deepest, count = map(Count.unknown, ["terms", "depth", "deepest", "roundings"])
    unit, underflow, mid = map(Float.unknown, ["unit", "underflow", "mid"])
    assume(depth.value >= 1, depth.value <= deepest.value, deepest.value <= count.value)
    assume(are_finite(unit, underflow), unit.value >= U, unit.value <= 1, underflow.value > 0)
    never_rounds = decide(truth("never rounds"))
    grid, order, out = struct("Grid", underflow=underflow), struct("Accumulation"), Elements()
    bounds: list[_Bound] = []

    def is_exact(factor: Struct) -> bool:
        if factor.variant == "Elements" and not decide(truth("is exact")):
            return False
        assume((a if factor is left else b).rad.compared("==", 0.0))
        return True

    def depth_of(own: Struct, length: Count, index: Value) -> Count:
        is_each = isinstance(index, AnyIndex) and int(index.start) == 0 and index.end is terms
        show("the depth is of this sum", True, own is order, length is terms)
        show("it is each term's or the first's", True, is_each or int(index) == 0)
        return depth if is_each else deepest

    def bound(*factors: Struct) -> _Bound:
        x, y = entries = [Elements(), Elements()]
        for sizes, out, factor in zip(factors, entries, [left, right], strict=True):
            interpreter.run(MATMUL, "sizes.read(0, out)", sizes=sizes, out=out)
            least = 1 if sizes.entry.variant == "Size" else U
            is_in_range = all_of(sizes.unit.value >= least, sizes.unit.value <= 1)
            show("it is given sizes", True, sizes.factor is factor, is_size(out.one), is_in_range)
        own = _Bound(Float.unknown("bound"), x.one.value * y.one.value, symbol("total"))
        is_above = all_of(are_finite(x.one, y.one), own.total >= 0, own.total <= own.value.value)
        assume(is_size(own.value), implies(own.value.is_finite, is_above))
        bounds.append(own)
        return own

    def multiply(x: Elements, y: Elements, out: Elements) -> Value:
        show("the midpoints are multiplied", True, x.one == a.mid, y.one == b.mid)
        return out.write(mid)

    interpreter = BufferInterpreter(
        directed.SUMMARIES
        | buffers.SUMMARIES
        | {
            "up::compounded": summary("compounded", lambda r, u, n: compounded(r, u, n.value)),
            "matmul::never_rounds": _answering(never_rounds, left, right, terms, grid),
            "matmul::roundings": _answering(count, order, terms),
            "sizes::depth": depth_of,
            "Grid::unit": _answering(unit, grid),
            "ProductBound::of": bound,
            "Factor::in_strips": lambda factor, out, f: f(factor, out),
            "Factor::is_exact": is_exact,
            "Factor::over": lambda _, data: data,
            "Factor::len": lambda _: Int(1, "usize"),
            "Factor::shape": lambda own: (None, terms) if own is left else (terms, None),
            # So the two factors take the two branches of `weigh`.
            "Factor::strides": lambda _: (Int(1, "usize"), Int(2, "usize")),
        }
    )
    code = "enclose::<f64>(a, b, (grid, order), multiply, out)"
    interpreter.run(
        MATMUL, code, a=left, b=right, grid=grid, order=order, multiply=multiply, out=out
    )
    radius = out.one.rad
    show("the ball is about the computed sum", True, out.one.mid == mid, is_size(radius))

    u, eta = (real(0), real(0)) if never_rounds else (unit.value, underflow.value)
    most = growth.growth(u, deepest.value)
    growth.growth_starts_at_one(u, depth.value)
    growth.growth_rises(u, 1, depth.value)
    growth.growth_rises(u, depth.value, deepest.value)
    growth.growth_lies_below_its_chord(u, depth.value, deepest.value)
    for _, x, y in calls(floats.add):
        rounding.rounding_passes_no_float(x.value + y.value, x)
    assume(radius.is_finite)
    show("all is finite", True, are_finite(mid, a.mid, a.rad, b.mid, b.rad))
    sizes = size(a.mid.value), a.rad.value, size(b.mid.value), b.rad.value
    charge, charges = sum(own.term for own in bounds), sum(own.total for own in bounds)
    show("each term", True, covers_term(charge, *sizes, u, eta, depth.value, most))
    show("the sum", True, covers_sum(radius.value, charges, count.value, eta, most))


@claim_for_each(["F32", "F64"])
def grid_is_that_of_its_format(name: str) -> None:
    """As `nearest_errs_by` of `coq/Sums.v` has it."""
    digits, least = {"F32": (24, -149), "F64": (53, -1074)}[name]
    grid, unit = Interpreter().run(MATMUL, f"(Grid::{name}, Grid::{name}.unit())")
    show("the unit", True, int(grid.precision) == digits, unit.value == power_of_two(-digits))
    show("the underflow", True, grid.underflow.value >= power_of_two(least - 1))


@claim
def tight_products_are_summed_as_they_say() -> None:
    def enclose(a: str, b: str, how: tuple[Struct, Struct], multiply: Value, out: Value) -> Value:
        grid, order = how
        multiply(a, b, out)
        [(*operands, own)] = multiplied
        show("the operands", True, operands == [a, b, out] == ["a", "b", room])
        show("the order", True, int(own._0) == int(order._0))
        show("the grid", True, int(grid.precision) == 53, grid.underflow.value > 0)
        return ()

    room = Elements()
    multiplied: list[tuple[Value, ...]] = []
    summaries = {"matmul::enclose": enclose, "gemm::gemm_f64": lambda *own: multiplied.append(own)}
    Interpreter(summaries).run("execution::tight", "product(a, b, out)", a="a", b="b", out=room)


def _check_in_coq() -> int:
    """The theorems, and that their premises are what Z3 proves."""
    modules = {name: (SOURCES / f"{name}.v").read_text() for name in ("Sums", "Products")}
    lines = ["From Coq Require Import Reals.", "From Ulpine Require Import Growth Products."]
    for formula in PREMISES:
        name, variables = formula.__name__, " ".join(inspect.signature(formula).parameters)
        binders, _, body = proposition(Statement(formula, is_fact=False)).partition(", ")
        lines.append(f"Theorem {name}_is_met : {binders}, {body} -> {name} {variables}.")
        lines.append(f"Proof. unfold {name}. tauto. Qed.")
    return check(modules | {"Premises": "\n".join(lines)})


register("products.terms_add_up", "Coq", _check_in_coq)
