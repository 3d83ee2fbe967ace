"""Rust's integers: Python's where they are known, and bit vectors where they are not.

An operation that would panic in a debug build must be shown not to.
"""

import math
import operator as python
from collections.abc import Callable
from dataclasses import dataclass

import z3

from ..logic.path import require, symbol
from ..logic.terms import Term, all_of, if_, not_
from .syntax import Unsupported
from .values import Opaque, Type, Unmergeable, Value

WIDTHS = {f"{sign}{bits}": bits for sign in "iu" for bits in (8, 16, 32, 64, 128)}
WIDTHS |= {"isize": 64, "usize": 64}

_COMPARISONS = {"<": python.lt, "<=": python.le, ">": python.gt, ">=": python.ge}
_UNSIGNED = {"<": z3.ULT, "<=": z3.ULE, ">": z3.UGT, ">=": z3.UGE}
_BITWISE = {"&": python.and_, "|": python.or_, "^": python.xor}
_ARITHMETIC = {"+": python.add, "-": python.sub, "*": python.mul}


@dataclass(frozen=True, eq=False)
class Int(Opaque):
    value: Term
    # Empty for a literal whose type is still to be inferred.
    name: str = ""

    @staticmethod
    def unknown(name: str, kind: str) -> "Int":
        return Int(symbol(name, z3.BitVecSort(WIDTHS[kind])), kind)

    @property
    def type(self) -> Type | None:  # type: ignore[override]
        return Type(self.name) if self.name else None

    @property
    def is_known(self) -> bool:
        return isinstance(self.value, int)

    @property
    def width(self) -> int:
        if not self.name:
            raise Unsupported(f"the type of the integer {self.value} cannot be inferred")
        return WIDTHS[self.name]

    @property
    def is_signed(self) -> bool:
        return not self.name.startswith("u")

    @property
    def limits(self) -> tuple[int, int]:
        least = -(1 << self.width - 1) if self.is_signed else 0
        return least, least + (1 << self.width) - 1

    def bits(self, width: int = 0) -> Term:
        """Its bits, cut or extended to `width`."""
        width = width or self.width
        if self.is_known:
            return z3.BitVecVal(self.value, width)
        if width <= self.width:
            return z3.Extract(width - 1, 0, self.value) if width < self.width else self.value
        return (z3.SignExt if self.is_signed else z3.ZeroExt)(width - self.width, self.value)

    def __index__(self) -> int:
        if not self.is_known:
            raise Unsupported("an index or a length is not known")
        return int(self.value)

    def typed(self, name: str) -> "Int":
        return self if self.name else Int(0, name)._checked(self.value)

    def cast(self, name: str) -> "Int":
        if not self.is_known:
            return Int(self.bits(WIDTHS[name]), name)
        least, most = Int(0, name).limits
        return Int((self.value - least) % (most + 1 - least) + least, name)

    def _checked(self, value: int) -> "Int":
        if self.name:
            require(self.limits[0] <= value <= self.limits[1])
        return Int(value, self.name)

    def merged(self, condition: Term, other: Value) -> Value:
        if not (self.name or other.name):
            raise Unmergeable
        a, b = self.typed(other.name), other.typed(self.name)
        return Int(z3.If(condition, a.bits(), b.bits()), a.name)

    def operator(self, operator: str, *others: Value) -> Value:
        if not others:
            ones = -1 if self.is_signed else self.limits[1]
            return Int(0).operator("-", self) if operator == "-" else self.operator("^", Int(ones))
        if operator in ("<<", ">>"):
            return self._shifted(operator, others[0])
        a, b = self.typed(others[0].name), others[0].typed(self.name)
        if a.name != b.name:
            raise Unsupported(f"`{operator}` was given a `{a.name}` and a `{b.name}`")
        is_known = a.is_known and b.is_known
        x, y = (a.value, b.value) if is_known else (a.bits(), b.bits())
        if operator == "==":
            return x == y
        if operator in _COMPARISONS:
            return (_COMPARISONS if is_known or a.is_signed else _UNSIGNED)[operator](x, y)
        if operator in _BITWISE:
            return Int(_BITWISE[operator](x, y), a.name)
        if operator in ("/", "%"):
            return a._divided(b)[operator == "%"]
        if is_known:
            return a._checked(_ARITHMETIC[operator](x, y))
        result = Int(_ARITHMETIC[operator](x, y), a.name)
        wide = 2 * a.width if operator == "*" else a.width + 1
        require(_ARITHMETIC[operator](a.bits(wide), b.bits(wide)) == result.bits(wide))
        return result

    def _wrapped(self, operation: Callable[[Term, Term], Term], other: "Int") -> "Int":
        a, b = self.typed(other.name), other.typed(self.name)
        if a.is_known and b.is_known:
            return Int(operation(a.value, b.value)).cast(a.name)
        return Int(operation(a.bits(), b.bits()), a.name)

    def _divided(self, by: "Int") -> tuple["Int", "Int"]:
        require(not_(by.operator("==", Int(0))))
        if self.is_known and by.is_known:
            quotient = abs(self.value) // abs(by.value or 1)
            quotient *= 1 if (self.value < 0) == (by.value < 0) else -1
            return self._checked(quotient), Int(self.value - quotient * by.value, self.name)
        x, y = self.bits(), by.bits()
        if not self.is_signed:
            return Int(z3.UDiv(x, y), self.name), Int(z3.URem(x, y), self.name)
        require(z3.Or(x != self.limits[0], y != -1))
        return Int(x / y, self.name), Int(z3.SRem(x, y), self.name)

    def _shifted(self, operator: str, by: "Int") -> "Int":
        if not self.name and by.is_known:
            return Int(self.value << by.value if operator == "<<" else self.value >> by.value)
        require(all_of(by.operator(">=", Int(0)), by.operator("<", Int(self.width))))
        if self.is_known and by.is_known:
            count = by.value % self.width
            moved = self.value << count if operator == "<<" else self.value >> count
            return Int(moved).cast(self.name)
        x, y = self.bits(), by.bits(self.width)
        if operator == "<<":
            return Int(x << y, self.name)
        return Int(x >> y if self.is_signed else z3.LShR(x, y), self.name)

    def _either(self, condition: Term, other: "Int") -> "Int":
        if isinstance(condition, bool):
            return self.typed(other.name) if condition else other.typed(self.name)
        return self.merged(condition, other)  # type: ignore[no-any-return]

    def _leading_zeros(self) -> "Int":
        if self.is_known:
            return Int(self.width - (self.value % (1 << self.width)).bit_length(), "u32")
        # A binary search, which finds one bit of the count at each step.
        rest, digits = self.value, []
        while (half := rest.size() // 2) > 0:
            high, low = z3.Extract(2 * half - 1, half, rest), z3.Extract(half - 1, 0, rest)
            digits.append(if_(high == 0, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1)))
            rest = if_(high == 0, low, high)
        count = z3.ZeroExt(32 - len(digits), z3.Concat(digits))
        return Int(if_(self.value == 0, z3.BitVecVal(self.width, 32), count), "u32")

    def method(self, name: str, arguments: list[Value]) -> Value:
        other, unsigned = arguments[0] if arguments else Int(0), "u" + self.name[1:]
        match name:
            case "min" | "max":
                return self._either(self.operator("<=" if name == "min" else ">=", other), other)
            case "abs":
                return self.method("max", [self.operator("-")])
            case "abs_diff" | "unsigned_abs":
                high, low = self.method("max", [other]), self.method("min", [other])
                return high._wrapped(python.sub, low).cast(unsigned)
            case "saturating_sub" if not self.is_signed:
                return self.method("max", [other]).operator("-", other)
            case "div_ceil" if not self.is_signed:
                quotient, rest = self._divided(other.typed(self.name))
                return quotient.operator("+", rest.method("min", [Int(1)]))
            case "pow" if int(other) == 2:
                return self.operator("*", self)
            case "isqrt" if self.is_known:
                return Int(math.isqrt(self.value), self.name)
            case "leading_zeros":
                return self._leading_zeros()
            case "trailing_zeros":
                mirrored = (z3.Extract(own, own, self.bits()) for own in range(self.width))
                return Int(z3.Concat(*mirrored), self.name)._leading_zeros()
            case "wrapping_add":
                return self._wrapped(python.add, other)
            case "unbounded_shr" if not self.is_signed:
                count = other.method("min", [Int(self.width)])
                return Int(z3.LShR(self.bits(), count.bits(self.width)), self.name)
        return NotImplemented
