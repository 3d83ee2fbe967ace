"""What the solver knows of rounding a size to f32. `coq/Products.v` proves it."""

from .rounding import round32
from .statements import fact
from .terms import Term, all_of, implies, power_of_two


@fact
def f32_loses_little_of_a_size(x: Term) -> Term:
    r, least, normal, root = round32(x), *map(power_of_two, [-149, -126, -63])
    return all_of(
        implies(x == 0, r == 0),
        implies(x >= least, r >= least),
        implies(x >= root, r >= root),
        implies(x <= normal, r <= normal),
        implies(x >= normal, x <= (1 + power_of_two(-24)) * r),
    )
