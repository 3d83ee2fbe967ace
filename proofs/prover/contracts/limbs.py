"""Slices of limbs, and what is assumed of the arithmetic on them in `precise/natural.rs`.

A slice is a natural number. It is held here as a real number, its worth, together with the unit of
its lowest limb: the natural number is worth / 2^unit. So a shift changes the unit, and no product
with a power of two comes up.
"""

from collections.abc import Callable
from dataclasses import dataclass

import z3

from ..logic import cutting
from ..logic.path import assume, require, symbol, truth
from ..logic.powers import introduce, power
from ..logic.terms import Term, all_of, floor, if_, implies, real, size
from ..rust.floats import quotient, root
from ..rust.syntax import Unsupported
from ..rust.values import Opaque, Struct, Type, Value
from ..rust.whole_numbers import Whole, as_integer, worth

BITS = 64


def as_real(unit: Term) -> Term:
    """It says that this is whole, since `solve_linearly` knows nothing of floors."""
    whole = z3.ToReal(z3.simplify(as_integer(unit)))
    assume(floor(whole) == whole)
    return whole


def cut(x: Term, unit: Term) -> Term:
    return cutting.cut(x, as_real(unit))


@dataclass(frozen=True)
class Number:
    worth: Term
    unit: Term
    # The limbs below the first and from the second on are 0.
    extent: tuple[Term, Term]

    def cut_at(self, unit: Term) -> Term:
        """Its worth without the places below 2^`unit`."""
        grain = self.unit + BITS * self.extent[0]
        if z3.is_true(z3.simplify(as_integer(unit) <= grain)):
            return self.worth
        assume(cut(self.worth, grain) == self.worth)
        cutting.the_coarser_cut_counts(self.worth, as_real(unit), as_real(grain))
        cutting.cutting_loses_less_than_a_unit(self.worth, as_real(unit))
        cutting.cutting_loses_whole_places(self.worth, as_real(grain), as_real(unit))
        if z3.is_app(self.worth) and self.worth.decl() == cutting.cut:
            cutting.the_coarser_cut_counts(*self.worth.children(), as_real(unit))
        introduce(unit)
        return cut(self.worth, unit)


@dataclass
class Buffer:
    """It starts as zeros, which have no unit."""

    number: Number | None = None


@dataclass(frozen=True, eq=False)
class Limbs(Opaque):
    buffer: Buffer
    start: Term
    length: Term

    type = Type("Limbs")

    @staticmethod
    def zeros(length: Term) -> "Limbs":
        return Limbs(Buffer(), 0, length)

    @staticmethod
    def of(number: Number) -> "Limbs":
        return Limbs(Buffer(number), 0, number.extent[1])

    def read(self) -> Number:
        """A slice may leave out low limbs, but not high ones."""
        if not (whole := self.buffer.number):
            return Number(real(0), 0, (0, 0))
        require(whole.extent[1] <= self.start + self.length)
        if isinstance(self.start, int) and self.start == 0:
            return whole
        unit = whole.unit + BITS * self.start
        return Number(whole.cut_at(unit), unit, (0, whole.extent[1] - self.start))

    def write(self, worth: Term, unit: Term) -> None:
        """The rest of the buffer must be zeros."""
        if old := self.buffer.number:
            require(all_of(self.start <= old.extent[0], old.extent[1] <= self.start + self.length))
        extent = self.start, self.start + self.length
        self.buffer.number = Number(worth, unit - BITS * self.start, extent)

    def fill(self, worth: Term, unit: Term) -> None:
        """The same, for a number that must be shown to fit."""
        require(worth < power(unit + BITS * self.length))
        self.write(worth, unit)

    def _part(self, part: Struct) -> "Limbs":
        start = part.start.value if part.start else 0
        end = part.end.value if part.end else self.length
        require(all_of(0 <= start, start <= end, end <= self.length))
        return Limbs(self.buffer, self.start + start, end - start)

    def _top_limb(self, index: Whole) -> Whole:
        require(is_top := all_of(index.value >= 0, index.value == self.length - 1))
        limb, number = Whole.unknown("top limb", "u64"), self.read()
        unit = number.unit + BITS * index.value
        assume(implies(is_top, worth(limb.value, unit) == number.cut_at(unit)))
        return limb

    def _has_a_limb_that(self, passes: Callable[[Whole], Term]) -> Term:
        """All that is said is that a number which is not 0 has a limb which is not."""
        limb, answer = Whole.unknown("limb", "u64"), truth("any limb")
        assume(limb.value > 0, implies(all_of(self.read().worth != 0, passes(limb)), answer))
        return answer

    def method(self, name: str, arguments: list[Value]) -> Value:
        match name, arguments:
            case "len", []:
                return Whole(self.length, "usize")
            case "iter", []:
                return self
            case "any", [passes]:
                return self._has_a_limb_that(passes)
            case "index", [Struct() as part]:
                return self._part(part)
            case "index", [index]:
                return self._top_limb(index)
            case "copy_from_slice", [source]:
                require(source.length == self.length)
                self.write(source.read().worth, source.read().unit)
                return ()
        raise Unsupported(f"`{name}` on limbs")


def bit_length(x: Limbs) -> Whole:
    length, number = Whole.unknown("length", "i64"), x.read()
    top = power(number.unit + length.value)
    assume(0 <= length.value, length.value <= BITS * x.length, number.worth < top)
    assume(if_(length.value == 0, number.worth == 0, top <= 2 * number.worth))
    return length


def has_bits_below(x: Limbs, position: Whole) -> Term:
    number = x.read()
    return number.cut_at(number.unit + position.value) != number.worth


def shift_down(x: Limbs, shift: Whole, out: Limbs) -> Value:
    number = x.read()
    unit = number.unit + shift.value
    out.fill(number.cut_at(unit), unit)
    return ()


def shifted_up(x: Limbs, shift: Whole) -> Limbs:
    number, out = x.read(), Limbs.zeros(x.length - 1)
    require(shift.value < BITS)
    unit = number.unit + BITS - shift.value
    out.fill(number.cut_at(unit), unit)
    return out


def add_signed(x: Limbs, y: Limbs, opposed: Term) -> Term:
    a, b = x.read(), y.read()
    require(all_of(a.unit == b.unit, x.length == y.length))
    x.fill(if_(opposed, size(a.worth - b.worth), a.worth + b.worth), a.unit)
    return all_of(opposed, a.worth < b.worth)


def _require_zeros(out: Limbs, length: Term) -> None:
    require(all_of(out.buffer.number is None, out.length == length))


def multiply(x: Limbs, y: Limbs, out: Limbs) -> Value:
    a, b = x.read(), y.read()
    _require_zeros(out, x.length + y.length)
    out.write(a.worth * b.worth, a.unit + b.unit)
    return ()


def _answer(exact: Term, unit: Term, rest: Limbs) -> Term:
    """`exact`, cut at 2^`unit`. The remainder in `rest` is 0 only if nothing is lost."""
    answer, remainder = cut(exact, unit), symbol("remainder")
    cutting.cutting_loses_less_than_a_unit(exact, as_real(introduce(unit)))
    assume(remainder >= 0, (remainder == 0) == (answer == exact))
    rest.write(remainder, rest.read().unit)
    return answer


def divide(rest: Limbs, divisor: Limbs, out: Limbs) -> Value:
    x, y = rest.read(), divisor.read()
    require(all_of(x.extent[1] < rest.length, power(y.unit + BITS * divisor.length) <= 2 * y.worth))
    require(out.length + divisor.length == rest.length)
    unit = x.unit - y.unit
    out.write(_answer(quotient(x.worth, y.worth), unit, rest), unit)
    return ()


def square_root(rest: Limbs, twice: Limbs) -> Value:
    x, length = rest.read(), twice.length - 1
    _require_zeros(twice, length + 1)
    require(all_of(rest.length == 2 * length, power(x.unit + BITS * rest.length) <= 4 * x.worth))
    require(all_of(length > 0, x.unit % 2 == 0))
    unit = x.unit / 2
    twice.write(_answer(root(x.worth), unit, rest), unit - 1)
    return ()


SUMMARIES = {
    f"natural::{own.__name__}": own
    for own in (
        *(bit_length, has_bits_below, shift_down, shifted_up),
        *(add_signed, multiply, divide, square_root),
    )
}
