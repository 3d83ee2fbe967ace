"""Operators on each element."""

from functools import partial
from typing import Any

import torch

from ..values import Emitter, Operand, Value, constant
from .table import RULES, rule

SAME_NAME = (
    "Abs Neg Sign Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh "
    "Floor Ceil Reciprocal Relu Sigmoid Mish HardSwish Pow ulpine.Log1p ulpine.Expm1 ulpine.Erfc "
    "ulpine.Atan2"
)
OTHER_NAME = {"sgn": "Sign", "silu": "Swish", "maximum": "Max", "minimum": "Min"}
# These differ only at a NaN, which has no exact value.
OTHER_NAME |= {"fmax": "Max", "fmin": "Min"}
COMPARISONS = {
    "eq": "Equal",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "lt": "Less",
    "le": "LessOrEqual",
}


def _direct(operator: str, emit: Emitter, *operands: Operand) -> Value:
    return emit.each(operator, *operands)


def _compare(operator: str, emit: Emitter, x: Value, y: Operand) -> Value:
    stand_ins: Any = (
        torch.empty(own.dims and 0, dtype=own.dtype) if isinstance(own, Value) else own
        for own in (x, y)
    )
    dtype = torch.result_type(*stand_ins)
    return emit.op(operator, emit.stored(x, dtype), emit.stored(y, dtype), dtype=torch.bool)


def _logic(operator: str, emit: Emitter, *operands: Operand) -> Value | None:
    return emit.each(operator, *operands) if emit.dtype == torch.bool else None


for _name in SAME_NAME.split():
    RULES[_name.removeprefix("ulpine.").lower()] = partial(_direct, _name)
RULES.update({name: partial(_direct, own) for name, own in OTHER_NAME.items()})
RULES.update({name: partial(_compare, own) for name, own in COMPARISONS.items()})
for _name in ("And", "Or", "Xor", "Not"):
    RULES[f"logical_{_name.lower()}"] = RULES[f"bitwise_{_name.lower()}"] = partial(_logic, _name)


@rule("ne")
def _unequal(emit: Emitter, x: Value, y: Operand) -> Value:
    return emit.op("Not", _compare("Equal", emit, x, y))


@rule("isnan")
def _is_nan(emit: Emitter, x: Value) -> Value:
    return emit.op("IsNaN", x, dtype=torch.bool)


@rule("isinf")
def _is_infinite(emit: Emitter, x: Value) -> Value:
    return emit.op("IsInf", x, dtype=torch.bool)


@rule("isfinite")
def _is_finite(emit: Emitter, x: Value) -> Value:
    return emit.op("Not", emit.op("Or", _is_nan(emit, x), _is_infinite(emit, x)))


def scaled(emit: Emitter, x: Operand, factor: float) -> Operand:
    return x if factor == 1 else emit.each("Mul", x, factor)


@rule("add")
def _add(emit: Emitter, x: Operand, y: Operand, alpha: float = 1) -> Value:
    return emit.each("Or" if emit.dtype == torch.bool else "Add", x, scaled(emit, y, alpha))


@rule("sub")
def _subtract(emit: Emitter, x: Operand, y: Operand, alpha: float = 1) -> Value:
    return emit.each("Sub", x, scaled(emit, y, alpha))


@rule("rsub")
def _subtract_from(emit: Emitter, x: Operand, y: Operand, alpha: float = 1) -> Value:
    return _subtract(emit, y, x, alpha)


@rule("mul")
def _multiply(emit: Emitter, x: Operand, y: Operand) -> Value:
    return emit.each("And" if emit.dtype == torch.bool else "Mul", x, y)


@rule("div")
def _divide(emit: Emitter, x: Operand, y: Operand, rounding_mode: str | None = None) -> Value:
    if emit.is_integer:
        # The quotient of integers is truncated, and their remainder has the divisor's sign.
        multiple = emit.each("Sub", x, emit.each("Mod", x, y)) if rounding_mode == "floor" else x
        return emit.each("Div", multiple, y)
    quotient = emit.each("Div", x, y)
    if rounding_mode is None:
        return quotient
    return emit.each("Floor", quotient) if rounding_mode == "floor" else _truncate(emit, quotient)


RULES["floor_divide"] = partial(_divide, rounding_mode="floor")


def _remainder(rounding_mode: str, emit: Emitter, x: Operand, y: Operand) -> Value:
    return emit.each("Sub", x, emit.each("Mul", _divide(emit, x, y, rounding_mode), y))


RULES.update(remainder=partial(_remainder, "floor"), fmod=partial(_remainder, "trunc"))


@rule("trunc")
def _truncate(emit: Emitter, x: Value) -> Value:
    return emit.each("Mul", emit.each("Sign", x), emit.each("Floor", emit.each("Abs", x)))


@rule("round.default")
def _round(emit: Emitter, x: Value) -> Value:
    return emit.each("Round", x)


@rule("rsqrt")
def _reciprocal_root(emit: Emitter, x: Value) -> Value:
    return emit.each("Pow", x, -0.5)


@rule("lerp")
def _between(emit: Emitter, start: Value, end: Value, share: Operand) -> Value:
    return emit.each("Add", start, emit.each("Mul", emit.each("Sub", end, start), share))


@rule("hypot")
def _hypotenuse(emit: Emitter, x: Value, y: Value) -> Value:
    return emit.each("Sqrt", emit.each("Add", emit.each("Pow", x, 2), emit.each("Pow", y, 2)))


@rule("exp2")
def _power_of_two(emit: Emitter, x: Value) -> Value:
    return emit.each("Exp", emit.each("Mul", x, emit.each("Log", 2)))


def _logarithm(base: int, emit: Emitter, x: Value) -> Value:
    return emit.each("Div", emit.each("Log", x), emit.each("Log", base))


RULES.update(log2=partial(_logarithm, 2), log10=partial(_logarithm, 10))


@rule("where.self where.default")
def _where(emit: Emitter, condition: Operand, x: Operand, y: Operand) -> Value | None:
    chosen = emit.cast(condition, torch.bool)
    return emit.op("Where", chosen, emit.stored(x), emit.stored(y), dtype=emit.dtype)


@rule("masked_fill")
def masked_fill(emit: Emitter, x: Value, mask: Value, fill: Operand) -> Value | None:
    return _where(emit, mask, fill, x)


@rule("clamp")
def _clamp(
    emit: Emitter, x: Value, low: Operand | None = None, high: Operand | None = None
) -> Value:
    x = emit.cast(x)
    if not isinstance(low, Value) and not isinstance(high, Value):
        return emit.op(
            "Clip", x, *(None if own is None else emit.stored(own) for own in (low, high))
        )
    x = x if low is None else emit.each("Max", x, low)
    return x if high is None else emit.each("Min", x, high)


RULES["clamp_min"] = _clamp
RULES["clamp_max"] = lambda emit, x, high: _clamp(emit, x, None, high)
RULES["hardtanh"] = lambda emit, x, low=-1, high=1: _clamp(emit, x, low, high)


@rule("hardsigmoid")
def _hard_sigmoid(emit: Emitter, x: Value) -> Value:
    return emit.each("Div", _clamp(emit, emit.each("Add", x, 3), 0, 6), 6)


@rule("gelu")
def _gelu(emit: Emitter, x: Value, approximate: str = "none") -> Value:
    return emit.each("Gelu", x, approximate=approximate)


@rule("leaky_relu")
def _leaky_relu(emit: Emitter, x: Value, slope: float = 0.01) -> Value:
    return emit.each("LeakyRelu", x, alpha=float(slope))


@rule("_prelu_kernel")
def _prelu(emit: Emitter, x: Value, slope: Value) -> Value:
    return emit.each("PRelu", x, slope)


@rule("elu")
def _elu(
    emit: Emitter, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1
) -> Value | None:
    return (
        emit.each("Selu", x, alpha=float(alpha), gamma=float(scale)) if input_scale == 1 else None
    )


@rule("celu")
def _celu(emit: Emitter, x: Value, alpha: float = 1) -> Value:
    return emit.each("Celu", x, alpha=float(alpha))


@rule("softplus")
def _softplus(emit: Emitter, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    steep = emit.cast(scaled(emit, x, beta))
    smooth = emit.each("Softplus", steep)
    smooth = smooth if beta == 1 else emit.each("Div", smooth, beta)
    is_linear = emit.op("Greater", steep, emit.stored(threshold), dtype=torch.bool)
    # From 20 on, the two sides differ by less than an ulp of f32.
    is_seamless = threshold >= 20 and emit.dtype != torch.float64
    return smooth if is_seamless else emit.op("Where", is_linear, x, smooth, dtype=emit.dtype)


@rule("log_sigmoid_forward")
def _log_sigmoid(emit: Emitter, x: Value) -> Value:
    return emit.each("Neg", emit.each("Softplus", emit.each("Neg", x)))


@rule("native_dropout")
def _dropout(emit: Emitter, x: Value, p: float, *_: Any) -> Value:
    kept = emit.each("Mul", x, constant(emit.results[1].clone(), torch.bool))
    return kept if p == 1 else emit.each("Div", kept, 1 - p)
