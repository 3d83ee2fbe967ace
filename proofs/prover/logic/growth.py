"""All that the solver knows of (1 + u)^n. `coq/Growth.v` proves it."""

import z3

from .statements import fact
from .terms import Term, all_of, implies

growth = z3.Function("growth", *[z3.RealSort()] * 3)


@fact
def growth_starts_at_one(u: Term, n: Term) -> Term:
    return implies(u >= 0, growth(u, 0) == 1, growth(u, 1) == 1 + u, growth(0, n) == 1)


@fact
def growths_multiply(u: Term, m: Term, n: Term) -> Term:
    return growth(u, m + n) == growth(u, m) * growth(u, n)


@fact
def growth_rises(u: Term, m: Term, n: Term) -> Term:
    return implies(all_of(u >= 0, m >= 0, m <= n), growth(u, m) >= 1, growth(u, m) <= growth(u, n))


@fact
def growth_lies_below_its_chord(u: Term, m: Term, n: Term) -> Term:
    return implies(all_of(m >= 0, m <= n), (growth(u, m) - 1) * n <= (growth(u, n) - 1) * m)
