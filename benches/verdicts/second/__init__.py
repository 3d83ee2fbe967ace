"""The second set, written and labelled without sight of the first set or of any verdict."""

from . import (
    attention,
    convolutions,
    dense,
    distances,
    losses,
    networks,
    norms,
    pointwise,
    recurrences,
)

FAMILIES = (
    attention,
    convolutions,
    dense,
    distances,
    losses,
    networks,
    norms,
    pointwise,
    recurrences,
)
SUBJECTS = [subject for family in FAMILIES for subject in family.SUBJECTS]
