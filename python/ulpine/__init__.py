"""Says whether a difference between two results of a neural network is a bug or rounding.

    ulpine.assert_rounding(my_kernel, torch.nn.functional.softmax, x, -1, backward=True)

The manual's page for this package is `docs/python.md`.
"""

from ._api import assert_rounding, bound, bound_step, judge, judge_step
from ._errors import Error, UnsupportedError
from ._judgement import Judged, Judgement, Wrong
from ._native import Tensor as Bounded
from ._native import version as _version
from ._report import Report

__all__ = [
    "Bounded",
    "Error",
    "Judged",
    "Judgement",
    "Report",
    "UnsupportedError",
    "Wrong",
    "assert_rounding",
    "bound",
    "bound_step",
    "judge",
    "judge_step",
]
__version__ = _version()
