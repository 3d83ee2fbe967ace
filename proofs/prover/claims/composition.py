"""The specification's 8.2.14, 8.2.15 and 8.2.17, of an abstract graph and not of the source."""

from functools import partial

from ..coq_runner import check_file
from ..registry import register

register("composition.contracts_combine", "Coq", partial(check_file, "Composition"))
