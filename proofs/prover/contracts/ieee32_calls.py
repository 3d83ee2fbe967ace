"""Stand-ins for the functions that have proofs of their own, to show what a caller hands them."""

from dataclasses import dataclass, field

from ..logic.path import Unreachable, assume, require, show
from ..logic.terms import Term, all_of, implies
from ..rust.integers import Int
from ..rust.values import Struct, Type, Value, type_of
from .ieee32 import TOPS, can_be_normalised, is_normalised
from .ieee32_values import Summaries, any_status, any_unpacked, are_the_same, bits, is_in_range, run


@dataclass
class Call:
    """Stands for a function that is called at most once, and notes what it is given."""

    result: Value
    arguments: list[Value] = field(default_factory=list)

    def __call__(self, *arguments: Value) -> Value:
        require(not self.arguments)
        # An `impl Into` that is passed on is still wrapped.
        self.arguments = [own._0 if type_of(own) == Type("Into") else own for own in arguments]
        return self.result

    def gave(self, status: Struct, mode: Struct) -> Term:
        """Whether `status` is what it returned for that mode."""
        if not self.arguments or self.arguments[-1] != mode:
            return False
        return all_of(
            *(bits(own) == bits(self.result.fields[name]) for name, own in status.fields.items())
        )


@dataclass
class Normalisation:
    """Stands for `with_leading_bit`."""

    calls: list[tuple[Struct, Struct]] = field(default_factory=list)

    def __call__(self, x: Struct, top: Int) -> Struct:
        require(all_of(int(top) in TOPS, can_be_normalised(x)))
        self.calls.append((x, moved := any_unpacked("normalised")))
        assume(implies(can_be_normalised(x), is_normalised(moved, x, int(top))))
        return moved

    def of(self, x: Struct) -> Struct:
        """The earliest result not yet taken, which is shown to have the value of `x`."""
        given, moved = self.calls.pop(0)
        show("what is normalised", True, are_the_same(given, x))
        return moved


def never_called(*_: Value) -> Value:
    require(False)
    raise Unreachable


def rounded_once(
    code: str, mode: Struct, summaries: Summaries | None = None, /, **names: Value
) -> Struct:
    """What the code hands to `round`, whose result it is shown to return."""
    rounding = Call(any_status("rounded"))
    status = run(code, {"Unpacked::round": rounding, **(summaries or {})}, mode=mode, **names)
    if not rounding.arguments:
        never_called()
    handed: Struct = rounding.arguments[0]
    show("it returns what `round` does", True, rounding.gave(status, mode), is_in_range(handed))
    return handed
