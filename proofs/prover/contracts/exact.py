"""The exact value of each primitive, on the reals with ±∞ and a value that is undefined."""

from collections.abc import Callable
from dataclasses import dataclass

from ..logic import calculus
from ..logic.path import assume, symbol, truth
from ..logic.terms import (
    Term,
    all_of,
    any_of,
    differs,
    floor,
    if_,
    implies,
    nearest_integer,
    not_,
    real,
    size,
)
from ..rust.floats import Float, quotient, root


@dataclass(frozen=True, eq=False)
class Exact:
    # That of an infinity is not 0, and only its sign counts.
    value: Term
    is_undefined: Term = False
    is_infinite: Term = False

    @staticmethod
    def unknown(name: str) -> "Exact":
        x = Exact(symbol(name), truth(f"{name} is undefined"), truth(f"{name} is infinite"))
        assume(implies(x.is_infinite, x.value != 0))
        return x

    @staticmethod
    def of(x: Float) -> "Exact":
        return Exact(x.value, x.is_nan, x.is_infinite)

    @property
    def is_real(self) -> Term:
        return not_(any_of(self.is_undefined, self.is_infinite))

    def is_above(self, other: "Exact") -> Term:
        """For two that are defined."""
        return any_of(
            all_of(not_(self.is_infinite), not_(other.is_infinite), self.value > other.value),
            all_of(self.is_infinite, self.value > 0, any_of(other.is_real, other.value < 0)),
            all_of(other.is_infinite, other.value < 0, self.is_real),
        )

    def unless(self, is_undefined: Term) -> "Exact":
        return Exact(self.value, any_of(self.is_undefined, is_undefined), self.is_infinite)


def chosen(condition: Term, yes: Exact, no: Exact) -> Exact:
    return Exact(
        if_(condition, yes.value, no.value),
        if_(condition, yes.is_undefined, no.is_undefined),
        if_(condition, yes.is_infinite, no.is_infinite),
    )


ZERO, ONE = Exact(real(0)), Exact(real(1))
INFINITY, UNDEFINED = Exact(real(1), is_infinite=True), Exact(real(0), is_undefined=True)


def _keeping_infinities(f: Callable[[Term], Term]) -> Callable[[Exact], Exact]:
    return lambda a: Exact(if_(a.is_infinite, a.value, f(a.value)), a.is_undefined, a.is_infinite)


def negative(a: Exact) -> Exact:
    return Exact(-a.value, a.is_undefined, a.is_infinite)


def add(a: Exact, b: Exact) -> Exact:
    total = chosen(a.is_infinite, a, chosen(b.is_infinite, b, Exact(a.value + b.value)))
    cancels = all_of(a.is_infinite, b.is_infinite, differs(a.value > 0, b.value > 0))
    return total.unless(any_of(a.is_undefined, b.is_undefined, cancels))


def _signed_infinity(a: Exact, b: Exact) -> Exact:
    return chosen(differs(a.value > 0, b.value > 0), negative(INFINITY), INFINITY)


def multiply(a: Exact, b: Exact) -> Exact:
    infinite = _signed_infinity(a, b).unless(any_of(a.value == 0, b.value == 0))
    product = chosen(any_of(a.is_infinite, b.is_infinite), infinite, Exact(a.value * b.value))
    return product.unless(any_of(a.is_undefined, b.is_undefined))


def divide(a: Exact, b: Exact) -> Exact:
    finite = chosen(b.is_infinite, ZERO, Exact(quotient(a.value, b.value)))
    result = chosen(a.is_infinite, _signed_infinity(a, b).unless(b.is_infinite), finite)
    return result.unless(any_of(a.is_undefined, b.is_undefined, b.value == 0))


def maximum(a: Exact, b: Exact) -> Exact:
    return chosen(a.is_above(b), a, b).unless(any_of(a.is_undefined, b.is_undefined))


def greater(a: Exact, b: Exact) -> Exact:
    return chosen(a.is_above(b), ONE, ZERO).unless(any_of(a.is_undefined, b.is_undefined))


def select(condition: Exact, yes: Exact, no: Exact) -> Exact:
    return chosen(condition.is_above(Exact(real(0.5))), yes, no).unless(condition.is_undefined)


@dataclass(frozen=True)
class Function:
    """An elementary function."""

    # Where `enclose` has it, as in `exponential::exp`.
    path: str
    at: Callable[[Term], Term]
    # At −∞ and at +∞.
    limits: tuple[Exact, Exact]
    # It is defined only above this.
    pole: int | None = None

    def is_real_at(self, x: Term) -> Term:
        return True if self.pole is None else x > self.pole

    def __call__(self, a: Exact) -> Exact:
        result = Exact(self.at(a.value), not_(self.is_real_at(a.value)))
        limit = chosen(a.value < 0, *self.limits)
        return chosen(a.is_infinite, limit, result).unless(a.is_undefined)


_RIGHT_ANGLE = Exact(calculus.HALF_PI)
FUNCTIONS = {
    "Exp": Function("exponential::exp", calculus.exp, (ZERO, INFINITY)),
    "ExpM1": Function(
        "exponential::exp_m1", lambda x: calculus.exp(x) - 1, (negative(ONE), INFINITY)
    ),
    "Ln": Function("logarithm::ln", calculus.ln, (UNDEFINED, INFINITY), pole=0),
    "Ln1p": Function(
        "logarithm::ln_1p", lambda x: calculus.ln(1 + x), (UNDEFINED, INFINITY), pole=-1
    ),
    "Tanh": Function("exponential::tanh", calculus.tanh, (negative(ONE), ONE)),
    "Erf": Function("error_function::erf", calculus.erf, (negative(ONE), ONE)),
    "Erfc": Function("error_function::erfc", lambda x: 1 - calculus.erf(x), (Exact(real(2)), ZERO)),
    "Sin": Function("trigonometric::sin", calculus.sin, (UNDEFINED, UNDEFINED)),
    "Cos": Function("trigonometric::cos", calculus.cos, (UNDEFINED, UNDEFINED)),
    "Atan": Function("arctangent::atan", calculus.atan, (negative(_RIGHT_ANGLE), _RIGHT_ANGLE)),
}

# By the names of `graph::primitive::homes`.
MEANINGS: dict[str, Callable[..., Exact]] = {
    "Cast": lambda a: a,
    "Neg": negative,
    "Add": add,
    "Sub": lambda a, b: add(a, negative(b)),
    "Mul": multiply,
    "Scale": multiply,
    "Div": divide,
    "Square": lambda a: multiply(a, a),
    "Sqrt": lambda a: _keeping_infinities(root)(a).unless(a.value < 0),
    "Abs": lambda a: Exact(size(a.value), a.is_undefined, a.is_infinite),
    "RoundEven": _keeping_infinities(nearest_integer),
    "Floor": _keeping_infinities(floor),
    "Relu": lambda a: maximum(a, ZERO),
    "Max": maximum,
    "Greater": greater,
    "Select": select,
    **FUNCTIONS,
}
