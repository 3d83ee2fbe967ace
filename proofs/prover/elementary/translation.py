"""Writes Rust functions as Coq definitions, statement by statement and with the same names.

The interpreter computes the constants. Anything that is not understood fails the proof.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..rust import types
from ..rust.crate import Item
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.interpreter import Interpreter
from ..rust.operators import METHODS, field_types
from ..rust.syntax import Node, Unsupported
from ..rust.types import Member
from ..rust.values import Type
from . import gallina
from .gallina import F64, Code, type_text


@dataclass
class Translation:
    # The functions that are not translated, each with the word that stands for it.
    restated: Mapping[str, Code]
    # Each sentence by the name that it defines, after those that it uses.
    sentences: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Code] = field(default_factory=dict)

    def function(self, member: Member) -> Code:
        """The name of its definition, with the type of its result."""
        if member.name in self.restated:
            return self.restated[member.name]
        name = member.name.replace("::", "_")
        if name not in self.functions:
            body = _Body(self, name, Frame(member.item.module, member.generics))
            node = member.item.node
            parameters = [body.parameter(own) for own in node["parameters"].parts]
            result = body.statements(node["body"].parts)
            self.define(name, f"Definition {name} {' '.join(parameters)} :=\n  {result.text}.")
            self.functions[name] = Code(name, result.type)
        return self.functions[name]

    def fields(self, kind: Type) -> dict[str, Type]:
        """Of a struct, which becomes a record."""
        fields = {name: own for name, own in field_types(kind).items() if own}
        if fields and kind.name not in self.sentences:
            for own in fields.values():
                self.fields(own)
            listed = (f"{kind.name}_{name} : {type_text(own)}" for name, own in fields.items())
            self.define(kind.name, f"Record {kind.name} := {{ {'; '.join(listed)} }}.")
        return fields

    def define(self, name: str, sentence: str) -> None:
        if self.sentences.setdefault(name, sentence) != sentence:
            raise NameError(f"two things would be called `{name}` in Coq")


@dataclass
class _Body:
    """Of the function `name`. The frame has the type of each variable."""

    translation: Translation
    name: str
    frame: Frame

    def parameter(self, node: Node) -> str:
        if node.kind == "self_parameter":
            pattern, kind = "self", self.frame.generics["Self"]
            self.frame.variables["self"] = kind
        else:
            pattern = self._pattern(node["pattern"], kind := self.frame.type(node["type"]))
        self.translation.fields(kind)
        return f"{_quote(pattern)}({pattern} : {type_text(kind)})"

    def _pattern(self, node: Node, kind: Type) -> str:
        """Declares the variables in it."""
        if node.kind in ("identifier", "shorthand_field_identifier"):
            self.frame.variables[node.text] = kind
            return node.text
        if node.kind in ("tuple_pattern", "slice_pattern"):
            pairs = zip(node.parts, kind.arguments, strict=True)
            return f"({', '.join(self._pattern(*pair) for pair in pairs)})"
        if node.kind == "struct_pattern":
            given = {own["name"].text: own.parts[-1] for own in node.parts[1:]}
            fields = self.translation.fields(kind).items()
            parts = (self._pattern(given[name], own) for name, own in fields)
            return f"(Build_{kind.name} {' '.join(parts)})"
        raise node.unsupported()

    # Statements

    def statements(self, nodes: list[Node]) -> Code:
        first, *rest = nodes
        node = first.parts[0] if first.kind == "expression_statement" else first
        if not rest:
            return self.code(node)
        if node.kind == "if_expression" and not node.get("alternative"):
            (early,) = node["consequence"].parts
            if early.parts[0].kind != "return_expression":
                raise node.unsupported()
            condition, returned = self.code(node["condition"]), self.code(early.parts[0].parts[0])
            return gallina.choice(condition, returned, self.statements(rest))
        if node.kind == "let_declaration":
            value = self.code(node["value"])
            pattern = self._pattern(node["pattern"], value.type)
        elif node.kind == "compound_assignment_expr":
            pattern, value = self._updated(node)
        else:
            raise node.unsupported()
        binding, result = f"let {_quote(pattern)}{pattern} := {value.text}", self.statements(rest)
        return Code(f"{binding} in\n  {result.text}", result.type)

    def _updated(self, node: Node) -> tuple[str, Code]:
        """The variable in `variable.field += …`, and its new value."""
        place, operator = node["left"], node["operator"].text[:-1]
        whole = self.code(place["value"])
        new = self._apply(operator, [self.code(place), self.code(node["right"])])
        fields = self._fields_of(whole) | {place["field"].text: new}
        return whole.text, gallina.record(whole.type.name, fields)

    # Expressions

    def code(self, node: Node) -> Code:
        match node.kind:
            case "identifier" | "self" if node.text in self.frame.variables:
                return Code(node.text, self.frame.variables[node.text])
            case "identifier" | "scoped_identifier" | "const_block":
                return self._named_constant(node)
            case "float_literal" | "integer_literal":
                return self._constant(node)
            case "parenthesized_expression" | "reference_expression" | "else_clause":
                return self.code(node.parts[0])
            case "block":
                inner = replace(self, frame=self.frame.inner()).statements(node.parts)
                return Code(f"({inner.text})", inner.type)
            case "if_expression":
                sides = ("condition", "consequence", "alternative")
                return gallina.choice(*(self.code(node[own]) for own in sides))
            case "tuple_expression" | "array_expression":
                return gallina.tuple_of([self.code(own) for own in node.parts])
            case "struct_expression":
                return self._struct(node)
            case "field_expression":
                return self._fields_of(self.code(node["value"]))[node["field"].text]
            case "unary_expression" if node.tokens[0].text == "-":
                return self._apply("neg", [self.code(node.parts[0])])
            case "binary_expression":
                return self._apply(node["operator"].text, [self.code(own) for own in node.parts])
            case "call_expression":
                return self._call(node["function"], [*map(self.code, node["arguments"].parts)])
        raise node.unsupported()

    def _constant(self, node: Node) -> Code:
        if node.text.endswith("f64"):
            return gallina.constant(Float.of(float(node.text.removesuffix("f64"))))
        frame = Frame(self.frame.module, self.frame.generics)
        return gallina.constant(Interpreter().evaluate(node, frame))

    def _named_constant(self, node: Node) -> Code:
        value, name = self._constant(node), node.text.rpartition("::")[2]
        if value.text == "unspecified":
            return value
        if value.type.name == "array":
            name = f"{self.name}_coefficients"
        self.translation.fields(value.type)
        word = "Notation" if value.type == F64 else "Definition"
        self.translation.define(name, f"{word} {name} := {value.text}.")
        return replace(value, text=name)

    def _struct(self, node: Node) -> Code:
        kind, fields = self.frame.type(node["name"]), dict[str, Code]()
        self.translation.fields(kind)
        for own in node["body"].parts:
            if own.kind == "base_field_initializer":
                fields = self._fields_of(self.code(own.parts[0])) | fields
            else:
                fields[own.parts[0].text] = self.code(own.parts[-1])
        return gallina.record(kind.name, fields)

    def _fields_of(self, whole: Code) -> dict[str, Code]:
        fields = self.translation.fields(whole.type).items()
        return {name: Code(f"({whole.type.name}_{name} {whole.text})", own) for name, own in fields}

    def _call(self, function: Node, arguments: list[Code]) -> Code:
        if function.kind == "field_expression":
            receiver, name = self.code(function["value"]), function["field"].text
            if name == "into":
                # Coq refuses this where any other type is needed.
                return self._of_type(Type("Wide"), "from", [receiver])
            return self._apply(name, [receiver, *arguments])
        if function.kind == "scoped_identifier":
            kind = self.frame.type(function["path"])
            return self._of_type(kind, function["name"].text, arguments)
        item = self.frame.module.find(function.text)
        if not isinstance(item, Item):
            raise function.unsupported("an unknown function")
        return self._called(Member(item), arguments)

    def _apply(self, name: str, operands: list[Code]) -> Code:
        """An operator or a method."""
        if gallina.is_primitive(operands[0].type):
            return gallina.primitive(name, operands)
        return self._of_type(operands[0].type, METHODS.get(name, name), operands)

    def _of_type(self, kind: Type, name: str, arguments: list[Code]) -> Code:
        if not (member := types.member(Type(kind.name), name)):
            raise Unsupported(f"`{kind.name}` has no `{name}`")
        return self._called(member, arguments)

    def _called(self, member: Member, arguments: list[Code]) -> Code:
        function = self.translation.function(member)
        return Code(f"({function.text} {' '.join(own.text for own in arguments)})", function.type)


def _quote(pattern: str) -> str:
    """Coq marks a pattern that is more than a name."""
    return "" if pattern.isidentifier() else "'"
