"""Writes an expression over `Var`s in the words of `coq/Values.v`, as element `i` of a row."""

import re
from dataclasses import dataclass, field
from fractions import Fraction

from .code import Code

_UNROUNDED = {
    "Abs": "size",
    "Max": "maximum",
    "Relu": "relu",
    ".greater": "greater",
    ".select": "select",
    ".select_seamless": "select",
}
_ROUNDED = {
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "over",
    "Square": "square",
    "Exp": "power",
    "ExpM1": "power_less_one",
    "Ln": "logarithm",
    "Ln1p": "logarithm_of_one_plus",
}
# These give the values of their first argument.
_TRANSPARENT = (".asserting", ".composite", ".playing", ".smooth_in", ".broadcast", "Var::constant")


def number(x: Fraction) -> str:
    return f"({x.numerator})" if x.denominator == 1 else f"({x.numerator} / {x.denominator})"


@dataclass
class Translation:
    # Whether each operation rounds, in an arithmetic of its own.
    is_computed: bool
    # What the expression is to be proved for, each as a binder of Coq's `forall`.
    variables: list[str] = field(default_factory=list)
    _written: dict[Code, str] = field(default_factory=dict)
    _axes: set[Code | str] = field(default_factory=set)

    def of(self, code: Code) -> str:
        """A value that is read twice is written the same both times, with the same roundings."""
        if (code := code.origin) not in self._written:
            self._written[code] = self._anew(code)
        return self._written[code]

    def _anew(self, code: Code) -> str:
        node = code.node
        if code.binder or (code.index is not None and code.call[0] == "operands"):
            return self._unknown(code)
        if code.index is not None:
            raise node.unsupported("a part of a value")
        if re.fullmatch(r"-?\d+\.\d+", node.text):
            return f"(rounded {self._arithmetic()} {number(Fraction(node.text))})"
        if node.kind == "unary_expression" and node.text[0] == "-":
            return f"(opposite {self.of(code.at(node.parts[0]))})"
        if node.kind == "binary_expression":
            return self._operation(node["operator"].text, [*map(code.at, node.parts)], code)
        if node.kind == "field_expression" and node["field"].text == "var":
            return self.of(code.at(node["value"]))
        return self._call(code)

    def _call(self, code: Code) -> str:
        callee, arguments = code.call
        match callee, arguments:
            case _, [first, *_] if callee in _TRANSPARENT:
                return self.of(first)
            case ".apply", [x, primitive]:
                return self._operation(_variant(primitive), [x], code)
            case "Var::map", [primitive, operands]:
                listed = [*map(operands.origin.at, operands.origin.node.parts)]
                return self._operation(_variant(primitive), listed, code)
            case ".reduce" | "by_runs", [x, reduction, axes]:
                return self._along(_variant(reduction).lower(), x, axes)
            case ".sum" | "mean", [x, axes]:
                return self._along(callee.lstrip("."), x, axes)
            case ".one_hot", _:
                self._share_axes(".last_axis", code)
                return f"(one_hot {self._variable('label', 'nat')} i)"
        return self._operation(callee, arguments, code)

    def _operation(self, name: str, operands: list[Code], code: Code) -> str:
        if name not in _UNROUNDED | _ROUNDED:
            raise code.node.unsupported("an operation with no meaning in Coq")
        function = _UNROUNDED.get(name) or f"{_ROUNDED[name]} {self._arithmetic()}"
        return f"({function} {' '.join(map(self.of, operands))})"

    def _along(self, reduction: str, x: Code, axes: Code) -> str:
        axes = axes.origin
        if axes.node.kinds_within == {"array_expression", "integer_literal"}:
            self._share_axes(axes.node.text, x)
        else:
            self._share_axes(axes.call[0] if axes.call[0] == ".last_axis" else axes, x)
        first = "last" if reduction == "peak" else self._arithmetic()
        return f"({reduction} {first} (fun i => {self.of(x)}))"

    def _share_axes(self, axes: Code | str, code: Code) -> None:
        self._axes.add(axes)
        if len(self._axes) > 1:
            raise code.node.unsupported("rows along other axes than before")

    def _arithmetic(self) -> str:
        return self._variable("A", "arithmetic last") if self.is_computed else "(exact last)"

    def _variable(self, name: str, kind: str) -> str:
        name += f"_{len(self.variables)}"
        self.variables.append(f"({name} : {kind})")
        return name

    def _unknown(self, code: Code) -> str:
        name, binder = code.node.text, code.binder
        if not binder:
            return f"({self._variable('saved', 'nat -> value')} i)"
        if binder.kind == "let_declaration" or f"mut {name}" in binder.text:
            raise code.node.unsupported("a value that may change")
        # A parameter is any row, unless its function refuses all but a positive number.
        refusal = f"if !({name}.is_finite() && {name} > 0.0) {{ return "
        if refusal not in " ".join(binder.text.split()):
            return f"({self._variable(name, 'nat -> value')} i)"
        own = self._variable(name, "R")
        self._variable("is_positive", f"0 < {own}")
        return f"(rounded {self._arithmetic()} {own})"


def _variant(code: Code) -> str:
    """Of an enum. A name that stands for one is followed, and an imported one is itself."""
    node = (code.origin if code.node.text in code.names else code).node
    return node.text.rpartition("::")[2]
