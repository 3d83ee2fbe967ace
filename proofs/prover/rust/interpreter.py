"""Evaluates Rust expressions.

Types are inferred from the values at hand and from what the context expects. Where that is not
enough, the proof fails, and nothing is guessed.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..logic.path import Unreachable, current, decide, guarded, require
from ..logic.terms import Term, all_of, any_of, not_
from . import library, operators, patterns, types
from .crate import Foreign, Item, Module, module_at
from .floats import Float
from .frame import Frame
from .integers import WIDTHS, Int
from .operators import coerced, either
from .syntax import Node, Unsupported, parse_expression
from .types import Member
from .values import Opaque, Struct, Type, Value, struct, type_of

_ASSIGNMENTS = {"assignment_expression", "compound_assignment_expr"}
# An `if` with one of these inside splits the proof. Any other runs both its sides.
_EFFECTS = {"return_expression", "try_expression", *_ASSIGNMENTS}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

# Each sees every expression's value in every interpreter, and may change it. Only mutants have any.
MUTATIONS: list[Callable[[Node, Value], Value]] = []


@dataclass
class _Return(Exception):
    value: Value


@dataclass
class Interpreter:
    # What stands for a function of the source, by its name, as in `up::add`.
    summaries: dict[str, Callable[..., Value]] = field(default_factory=dict)
    # Sees the value of each expression, and gives the value to go on with.
    observe: Callable[[Node, Value, Frame], Value] = lambda _node, value, _frame: value

    def run(self, module: str, expression: str, **names: Any) -> Value:
        """Evaluates Rust code as if it stood in `module`. A name stands for a value or a type."""
        generics = {name: own for name, own in names.items() if isinstance(own, Type)}
        frame = Frame(module_at(module), generics)
        frame.variables.update({name: own for name, own in names.items() if name not in generics})
        return self.evaluate(parse_expression(expression, "a claim"), frame)

    def closure_in(self, module: str, function: str, **generics: Type) -> Value:
        """The only closure in a function's text. It must capture no variable."""
        found = self.run(module, function).member.item
        (closure,) = found.node.outermost("closure_expression")
        return self.evaluate(closure, Frame(found.module, generics))

    def evaluate(self, node: Node, frame: Frame, expected: Type | None = None) -> Value:
        handler = getattr(self, f"_{node.kind}", None)
        if not handler:
            raise node.unsupported()
        try:
            value = handler(node, frame, expected)
            for mutation in MUTATIONS:
                value = mutation(node, value)
            return self.observe(node, value, frame)
        except Exception as error:
            if node.kind == "call_expression" or not hasattr(error, "__notes__"):
                error.add_note(f"at {node.place}, in `{node.text.splitlines()[0]}`")
            raise

    def _typed(self, node: Node, frame: Frame, kind: Type | None) -> Value:
        return coerced(self.evaluate(node, frame, kind), kind)

    # Functions

    def call(self, function: Member, arguments: list[Value], expected: Type | None = None) -> Value:
        node, module = function.item.node, function.item.module
        parameters, variables = node["parameters"].parts, types.variables_of(node)
        generics = dict.fromkeys(variables) | function.generics
        written = [*(own.get("type") for own in parameters), node.get("return_type")]
        for own, kind in zip(written, [*map(type_of, arguments), expected], strict=True):
            if own:
                types.unify(
                    types.resolve(own, module, function.generics | variables), kind, generics
                )
        frame = Frame(module, generics)
        kinds = [frame.type(own.get("type")) for own in parameters]
        arguments = [coerced(*pair) for pair in zip(arguments, kinds, strict=True)]
        if summary := self.summaries.get(function.name):
            return summary(*arguments)
        frame = replace(frame, returns=frame.type(node.get("return_type")))
        for parameter, value in zip(parameters, arguments, strict=True):
            if (parameter.get("type") or parameter).text.startswith("&mut") and not isinstance(
                value, Opaque
            ):
                raise parameter.unsupported("a mutable reference to a copy")
            if parameter.kind == "self_parameter":
                frame.variables["self"] = value
                continue
            if parameter["type"].text.startswith("impl Into"):
                value = struct("Into", value, frame.type(parameter["type"]["trait"]).arguments[0])
            self._match(parameter["pattern"], value, frame)
        return self._returned(node["body"], frame)

    def _returned(self, body: Node, frame: Frame) -> Value:
        try:
            return self._typed(body, frame, frame.returns)
        except _Return as early:
            return early.value

    def _arguments(
        self, callee: Value, nodes: list[Node], frame: Frame, skipped: int
    ) -> list[Value]:
        kinds: list[Any] = [None] * len(nodes)
        if isinstance(callee, _Function):
            node = callee.member.item.node
            generics = dict.fromkeys(types.variables_of(node)) | callee.member.generics
            own = Frame(callee.member.item.module, generics)
            kinds = [own.type(one.get("type")) for one in node["parameters"].parts[skipped:]]
        elif isinstance(callee, Opaque):
            kinds = [callee.argument_type()] * len(nodes)
        elif isinstance(callee, _Constructor):
            kinds = [*operators.field_types(Type(callee.name)).values()] or kinds
        return [self._typed(node, frame, kind) for node, kind in zip(nodes, kinds, strict=True)]

    def _call_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        function, given = node["function"], node["arguments"].parts
        method = function["function"] if function.kind == "generic_function" else function
        if method.kind == "field_expression":
            receiver, name = self.evaluate(method["value"], frame), method["field"].text
            return self._method(
                receiver, name, given, frame, expected, _given_types(function, frame)
            )
        callee = self.evaluate(function, frame, expected)
        arguments = self._arguments(callee, given, frame, 0)
        if isinstance(callee, _Function):
            return self.call(callee.member, arguments, expected)
        return callee(*arguments)

    def _method(
        self,
        receiver: Value,
        name: str,
        given: list[Any],
        frame: Frame,
        expected: Type | None,
        kinds: Sequence[Any] = (),
    ) -> Value:
        """`given` has the arguments, as nodes or as values."""
        if name == "clone":
            return receiver
        if name == "into" and isinstance(receiver, Struct) and receiver.name == "Into":
            return operators.converted(receiver._0, receiver._1, self.call)
        if name == "into" and expected:
            return operators.converted(receiver, expected, self.call)
        kind = type_of(receiver)
        found = types.member(kind, name) if kind else None
        callee = found and _Function(self, found.given(kinds))
        if given and isinstance(given[0], Node):
            given = self._arguments(callee or receiver, given, frame, 1)
        result = receiver.method(name, given) if isinstance(receiver, Opaque) else NotImplemented
        if result is not NotImplemented:
            return result
        if callee:
            return callee(receiver, *given)
        if (result := library.method(receiver, name, given, self.call)) is NotImplemented:
            raise Unsupported(f"`{kind}` has no method `{name}`")
        return result

    def _closure_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        tokens = node["parameters"].tokens
        parameters = [own for own in tokens if own.is_named or own.text == "_"]
        guards = len(current().guards)

        def closure(*arguments: Value) -> Value:
            # Both sides of an `if` are run, so neither may change what the closure has captured.
            if len(current().guards) > guards and node.kinds_within & _ASSIGNMENTS:
                raise node.unsupported("a closure that assigns, under a condition")
            inner = replace(frame.inner(), returns=frame.type(node.get("return_type")))
            for own, value in zip(parameters, arguments, strict=True):
                if own.kind == "parameter":
                    own, value = own["pattern"], coerced(value, frame.type(own["type"]))
                self._match(own, value, inner)
            return self._returned(node["body"], inner)

        return closure

    def _generic_function(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        function = self.evaluate(node["function"], frame, expected).member
        return _Function(self, function.given(_given_types(node, frame)))

    # Names

    def _identifier(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        name = node.text
        if name in frame.variables:
            return frame.variables[name]
        if (generic := frame.generics.get(name)) is not None:
            if isinstance(generic, Type):
                return _Constructor(generic.name)
            return generic if isinstance(generic, bool) else Int(generic, "usize")
        if name in library.PRELUDE:
            return library.PRELUDE[name]
        return self._item(frame.module.find(name), node, expected)

    _self = _identifier

    def _item(self, found: Item | Module | Foreign | None, node: Node, expected: Any) -> Value:
        own = (
            library.item(found.path[0], found.path[-1], expected)
            if isinstance(found, Foreign)
            else None
        )
        if own is not None:
            return own
        if not isinstance(found, Item):
            raise node.unsupported("an unknown name")
        if found.node.kind == "struct_item":
            types.named(found, found.name, [])
            return _Constructor(found.name) if found.node.get("body") else struct(found.name)
        return self._member(Member(found))

    def _member(self, found: Member) -> Value:
        node = found.item.node
        if node.kind == "function_item":
            return _Function(self, found)
        if summary := self.summaries.get(found.name):
            return summary()
        frame = Frame(found.item.module, found.generics)
        return self._typed(node["value"], frame, frame.type(node["type"]))

    def _scoped_identifier(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        path, name, trait = node["path"], node["name"].text, None
        first = path.text.partition("::")[0].strip()
        if (
            path.kind in ("identifier", "scoped_identifier", "crate", "super")
            and first not in frame.generics
        ):
            names = tuple(own.strip() for own in node.text.split("::"))
            scope = frame.module.follow(names[:-1])
            if isinstance(scope, Module) or (first == "std" and not names[-2][0].isupper()):
                return self._item(frame.module.follow(names), node, expected)
        if path.kind == "bracketed_type" and path.parts[0].kind == "qualified_type":
            path, trait = path.parts[0]["type"], frame.type(path.parts[0]["alias"])
        kind = frame.type(path)
        if not isinstance(kind, Type):
            raise node.unsupported("a type that cannot be inferred")
        if item := types.trait_of(kind):
            if item.members[name].node.kind != "const_item":
                return lambda own, *rest: self._of_trait(kind, name, own, *rest)
            if not expected:
                raise node.unsupported("a type that cannot be inferred")
            kind, trait = expected, kind
        # In a trait's own methods, `Self` is generic too.
        is_generic = first in frame.generics and first != "Self"
        return self._of_type(kind, name, types.member(kind, name, trait, is_generic), frame)

    def _of_trait(self, trait: Type, name: str, *arguments: Value) -> Value:
        kind = type_of(arguments[0])
        if not (found := kind and types.member(kind, name, trait)):
            raise Unsupported(f"`{kind}` has no `{trait.name}::{name}`")
        return self.call(found, list(arguments))

    def _of_type(self, kind: Type, name: str, found: Member | None, frame: Frame) -> Value:
        item = types.definition(kind)
        if not found and (summary := self.summaries.get(f"{kind.name}::{name}")):
            return summary() if name.isupper() else summary
        if name == "from":
            return lambda value: operators.converted(value, kind, self.call)
        if (own := library.item(kind.name, name, None)) is not None:
            return own
        # The library's own methods of f64 come before those of the crate's traits.
        parameters = found.item.node.get("parameters") if found and kind.name == "f64" else None
        if found and not (parameters and parameters.text.startswith("(&self")):
            return self._member(found)
        if name == "default":
            return lambda: operators.default(kind)
        for variant in item.node["body"].parts if item and item.node.kind == "enum_item" else []:
            if variant["name"].text == name:
                path = f"{kind.name}::{name}"
                return _Constructor(path) if variant.get("body") else struct(path)
        if name[0].isupper():
            raise Unsupported(f"`{kind.name}::{name}` is not known")
        return lambda own, *rest: self._method(own, name, list(rest), frame, None)

    # Literals and compound values

    def _integer_literal(self, node: Node, _: Frame, expected: Type | None) -> Value:
        if node.text.endswith("f64") and not node.text.startswith("0x"):
            return self._float_literal(node)
        digits, suffix = re.findall(r"(.*?)([iu](?:\d+|size))?$", node.text.replace("_", ""))[0]
        inferred = expected.name if expected and expected.name in WIDTHS else ""
        return Int(int(digits, 0), suffix or inferred)

    def _float_literal(self, node: Node, *_: Any) -> Value:
        return Float.of(float(node.text.removesuffix("f64").replace("_", "")))

    def _negative_literal(self, node: Node, frame: Frame, _: Type | None) -> Value:
        return self.evaluate(node.parts[0], frame).operator("-")

    def _boolean_literal(self, node: Node, *_: Any) -> Value:
        return node.text == "true"

    def _string_literal(self, node: Node, *_: Any) -> Value:
        return node.text

    def _tuple_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        kinds = expected.arguments if expected and expected.name == "tuple" else ()
        kinds = kinds or (None,) * len(node.parts)
        return tuple(
            self._typed(own, frame, kind) for own, kind in zip(node.parts, kinds, strict=True)
        )

    _unit_expression = _tuple_expression

    def _array_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        kind = expected.arguments[0] if expected and expected.name == "array" else None
        if length := node.get("length"):
            return [self._typed(node.parts[0], frame, kind)] * int(self.evaluate(length, frame))
        return [self._typed(own, frame, kind) for own in node.parts]

    def _struct_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        kind = frame.type(node["name"])
        fields: dict[str, Value] = {}
        kinds = operators.field_types(kind)
        for own in node["body"].parts:
            if own.kind == "base_field_initializer":
                fields = self.evaluate(own.parts[0], frame).fields | fields
            else:
                name = own.parts[0].text
                fields[name] = self._typed(own.parts[-1], frame, kinds.get(name))
        return Struct(kind.name, fields)

    def _field_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        value, name = self.evaluate(node["value"], frame), node["field"].text
        if isinstance(value, Opaque):
            return value.field(name)
        return value[int(name)] if isinstance(value, tuple) else value.fields[name]

    def _index_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        items = self.evaluate(node.parts[0], frame)
        index = self._typed(node.parts[1], frame, Type("usize"))
        if isinstance(items, Opaque):
            return items.method("index", [index])
        if isinstance(index, Struct):
            return items[slice(index.start, index.end)]
        require(index.operator("<", Int(len(items))))
        if index.is_known:
            return items[index]
        chosen = items[0]
        for at, own in enumerate(items[1:], 1):
            chosen = either(index.operator("==", Int(at)), own, chosen)
        return chosen

    def _range_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        at = next(index for index, own in enumerate(node.tokens) if not own.is_named)
        start, end = (
            self.evaluate(side[0], frame) if side else None
            for side in (node.tokens[:at], node.tokens[at + 1 :])
        )
        if end and node.tokens[at].text == "..=":
            end = end.operator("+", Int(1))
        return struct("Range", start=start, end=end)

    # Operators

    def _parenthesized_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        return self.evaluate(node.parts[-1], frame, expected)

    _reference_expression = _const_block = _else_clause = _parenthesized_expression

    def _unary_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        operator, value = node.tokens[0].text, self.evaluate(node.parts[0], frame, expected)
        return operators.unary(operator, value, self.call)

    def _binary_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        operator = node["operator"].text
        left = self.evaluate(node["left"], frame, None if operator in _COMPARISONS else expected)
        if operator in ("&&", "||"):
            goes_on = left if operator == "&&" else not_(left)
            right = (
                self._branch(goes_on, node["right"], frame, None) if goes_on is not False else False
            )
            return all_of(left, right) if operator == "&&" else any_of(left, right)
        right = self.evaluate(
            node["right"], frame, None if operator in ("<<", ">>") else type_of(left)
        )
        return operators.binary(operator, left, right, self.call)

    def _type_cast_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        return operators.cast(self.evaluate(node["value"], frame), frame.type(node["type"]))

    def _assignment_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        self._store(node["left"], self.evaluate(node["right"], frame), frame)
        return ()

    def _compound_assignment_expr(self, node: Node, frame: Frame, _: Type | None) -> Value:
        left, right = self.evaluate(node["left"], frame), self.evaluate(node["right"], frame)
        result = operators.binary(node["operator"].text[:-1], left, right, self.call)
        self._store(node["left"], result, frame)
        return ()

    def _store(self, place: Node, value: Value, frame: Frame) -> None:
        """Only a local variable or a part of one, since a reference here is a copy."""
        if place.kind == "identifier":
            frame.assign(place.text, value)
        elif place.kind == "tuple_expression":
            for own, part in zip(place.parts, value, strict=True):
                self._store(own, part, frame)
        elif place.kind == "field_expression":
            whole = self.evaluate(place["value"], frame)
            fields = whole.fields | {place["field"].text: value}
            self._store(place["value"], replace(whole, fields=fields), frame)
        elif place.kind == "struct_expression":
            for own in place["body"].parts:
                self._store(own.parts[-1], value.fields[own.parts[0].text], frame)
        elif place.kind == "unary_expression":
            if self.evaluate(place.parts[0], frame).method("store", [value]) is NotImplemented:
                raise place.unsupported("an assignment through a reference")
        elif place.kind == "index_expression":
            items, index = (self.evaluate(own, frame) for own in place.parts)
            if isinstance(items, Opaque):
                items.method("store", [index, value])
            else:
                self._store(
                    place.parts[0], [*items[:index], value, *items[int(index) + 1 :]], frame
                )
        else:
            raise place.unsupported("an assignment")

    # Control

    def _block(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        frame, value = frame.inner(), ()
        for own in node.parts:
            value = self.evaluate(own, frame, expected if own is node.parts[-1] else None)
        return value

    def _expression_statement(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        value = self.evaluate(node.parts[0], frame, expected)
        return () if node.tokens[-1].text == ";" else value

    def _let_declaration(self, node: Node, frame: Frame, _: Type | None) -> Value:
        value = self._typed(node["value"], frame, frame.type(node.get("type")))
        if not decide(self._match(node["pattern"], value, frame)):
            self.evaluate(node["alternative"], frame)
        return ()

    def _const_item(self, node: Node, frame: Frame, _: Type | None) -> Value:
        value = self._typed(node["value"], frame, frame.type(node["type"]))
        frame.variables[node["name"].text] = value
        return ()

    def _match(self, pattern: Node, value: Value, frame: Frame) -> Term:
        def compare(operator: str, own: Value, constant: Node) -> Term:
            other = self.evaluate(constant, frame, type_of(own))
            return operators.binary(operator, own, other, self.call)

        return patterns.match(pattern, value, frame, compare)

    def _let_condition(self, node: Node, frame: Frame, _: Type | None) -> Value:
        return self._match(node["pattern"], self.evaluate(node["value"], frame), frame)

    def _let_chain(self, node: Node, frame: Frame, _: Type | None) -> Value:
        return all(decide(self.evaluate(own, frame)) for own in node.parts)

    def _branch(self, condition: Term, node: Node, frame: Frame, expected: Type | None) -> Value:
        with guarded(condition):
            return self.evaluate(node, frame, expected)

    def _choose(self, condition: Term, node: Node, sides: list[Callable[[], Value]]) -> Value:
        if isinstance(condition, bool) or node.kinds_within & _EFFECTS:
            return sides[not decide(condition)]()
        values = []
        for side, holds in zip(sides, [condition, not_(condition)], strict=True):
            try:
                with guarded(holds):
                    values.append(side())
            except Unreachable:
                continue
        if not values:
            raise Unreachable
        return either(condition, values[0], values[-1])

    def _if_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        inner, otherwise = frame.inner(), node.get("alternative")
        sides = [
            lambda: self.evaluate(node["consequence"], inner, expected),
            lambda: self.evaluate(otherwise, frame, expected) if otherwise else (),
        ]
        return self._choose(self.evaluate(node["condition"], inner), node, sides)

    def _match_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        value, arms = self.evaluate(node["value"], frame), node["body"].parts

        def from_arm(index: int) -> Value:
            inner, pattern = frame.inner(), arms[index]["pattern"]
            fits, guard = self._match(pattern.tokens[0], value, inner), pattern.get("condition")
            if guard and fits is not False:
                fits = all_of(fits, self._branch(fits, guard, inner, None))
            sides = [
                lambda: self.evaluate(arms[index]["value"], inner, expected),
                lambda: from_arm(index + 1),
            ]
            # The compiler has checked that some arm fits.
            return self._choose(index == len(arms) - 1 or fits, node, sides)

        return from_arm(0)

    def _for_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        for item in library.items_of(self.evaluate(node["value"], frame)):
            self._match(node["pattern"], item, inner := frame.inner())
            self.evaluate(node["body"], inner)
        return ()

    def _while_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        while decide(self.evaluate(node["condition"], frame)):
            self.evaluate(node["body"], frame)
        return ()

    def _return_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        raise _Return(self._typed(node.parts[0], frame, frame.returns) if node.parts else ())

    def _try_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        option = self.evaluate(node.parts[0], frame)
        if option.variant == "None":
            raise _Return(option)
        return option._0

    def _macro_invocation(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        name, inside = node["macro"].text, node.tokens[-1].text[1:-1]
        if name == "unreachable":
            require(False)
            raise Unreachable
        if name == "matches":
            value, _, pattern = inside.partition(",")
            text = f"match {value} {{ {pattern} => true, _ => false }}"
        else:
            text = frame.module.expansion(node)
        return self.evaluate(parse_expression(text, node.place), frame, expected)


def _given_types(function: Node, frame: Frame) -> list[Any]:
    """Those in `f::<A, B>`."""
    listed = function.get("type_arguments")
    return [frame.type(own) for own in listed.parts] if listed else []


@dataclass(frozen=True)
class _Function:
    interpreter: Interpreter
    member: Member

    def __call__(self, *arguments: Value) -> Value:
        return self.interpreter.call(self.member, list(arguments))


@dataclass(frozen=True)
class _Constructor:
    """Of a struct or a variant whose fields have no names."""

    name: str

    def __call__(self, *fields: Value) -> Value:
        return struct(self.name, *fields)
