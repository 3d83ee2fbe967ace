"""Writes the elementary functions in Coq, by running their source on symbols.

Each function becomes one definition, which keeps the names of its variables.
"""

from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from collections.abc import Iterator

from ..logic.terms import Term
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.interpreter import Interpreter, _Return
from ..rust.syntax import Node
from ..rust.types import Member
from ..rust.values import Struct, Type, Value, struct
from .gallina import Coefficients, Integer, Real, fraction, shaped_like, text_of, type_text

MODULE = "numbers::elementary"
FUNCTIONS = ["exp", "exp_m1", "tanh", "ln", "ln_1p", "atan", "sin", "cos", "erf", "erfc"]

_X = Real("x")
_ESTIMATE = struct("Estimate", value=struct("Wide", high=_X, low=_X), error=_X)
# These work on bits, so `Model.v` restates them. Here is the shape of each one's result.
_RESTATED = {
    "estimate::power_of_two": _X,
    "estimate::last_bits": Integer("n"),
    "logarithm::split": (_X, _X),
}
_HEADER = """\
From Coq Require Import Reals QArith List Bool.
From Flocq Require Import Core.
From Ulpine Require Import Model.
Import ListNotations.
Open Scope R_scope.
"""


