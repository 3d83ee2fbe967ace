"""Lemmas about rounding to an integer, for claims that are solved linearly."""

from itertools import permutations

from .rounding import MAX
from .statements import lemma
from .terms import Term, all_of, any_of, floor, implies, nearest_integer, real, within


@lemma
def floors_are_near(a: Term) -> Term:
    return all_of(floor(a) <= a, a < floor(a) + 1, implies(a >= 0, floor(a) >= 0))


@lemma
def steps_stay_in_range(a: Term) -> Term:
    return implies(within(a, MAX), within(floor(a), MAX), within(nearest_integer(a), MAX))


@lemma
def floors_keep_order(a: Term, b: Term) -> Term:
    return implies(a <= b, floor(a) <= floor(b))


@lemma
def floors_move_little(a: Term, b: Term, distance: Term) -> Term:
    return implies(within(a - b, distance), within(floor(a) - floor(b), -floor(-distance)))


@lemma
def floors_are_whole(a: Term, b: Term, c: Term) -> Term:
    difference = floor(a) - floor(b) - floor(c)
    return all_of(*(any_of(difference <= own, difference >= own + 1) for own in range(-3, 3)))


def nearest_integers_move_little(a: Term, b: Term, distance: Term) -> None:
    """Recalls enough to show that they keep the order, and are at most ⌊distance⌋ + 1 apart."""
    above_a, above_b = a + real(0.5), b + real(0.5)
    for own in (above_a, above_b, distance):
        floors_are_near(own)
    for pair in permutations((above_a, above_b)):
        floors_keep_order(*pair)
        floors_are_whole(*pair, distance)
        floors_are_whole(*pair, 0)


def nearest_integers_keep_order(a: Term, b: Term) -> None:
    nearest_integers_move_little(a, b, real(0))
