"""Theorems that Coq proves of definitions and models, and not of the source."""

from functools import partial

from ..coq_runner import check_file
from ..registry import register

register("restated.rounding_and_quantizing", "Coq", partial(check_file, "Specification"))
register("restated.composition", "Coq", partial(check_file, "Composition"))
