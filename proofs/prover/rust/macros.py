"""Expands `macro_rules!`. It has no hygiene, so a macro must not capture a caller's name."""

from typing import Any

from .syntax import Node

# What a variable matched: text, or for a repetition a list of those.
Matches = dict[str, Any]

_ONE_TOKEN = ("ident", "tt", "literal", "block")


def expand(definition: Node, call: Node) -> str:
    arguments = call.tokens[-1].tokens[1:-1]
    for rule in definition.parts[1:]:
        matches: Matches = {}
        if _match(rule["left"].tokens[1:-1], arguments, matches) == len(arguments):
            return _filled(rule["right"].tokens[1:-1], matches)
    raise call.unsupported("no rule matches")


def _repetition(node: Node) -> tuple[list[Node], str]:
    """What is repeated, and the separator, which the grammar leaves out of the tree."""
    close = max(index for index, own in enumerate(node.tokens) if own.text == ")")
    return node.tokens[2:close], node.text[node.text.rindex(")") + 1 : -1].strip()


def _match(patterns: list[Node], tokens: list[Node], matches: Matches) -> int | None:
    """How many of `tokens` the patterns match."""
    at = 0
    length: int | None
    for index, pattern in enumerate(patterns):
        rest, following = tokens[at:], "".join(own.text for own in patterns[index + 1 : index + 2])
        if pattern.kind == "token_repetition_pattern":
            length = _match_repeatedly(pattern, rest, matches)
        elif not rest:
            return None
        elif pattern.kind == "token_binding_pattern":
            length = _match_fragment(pattern, rest, following, matches)
        elif pattern.kind == "token_tree_pattern":
            inner = rest[0].tokens[1:-1]
            is_alike = rest[0].kind == "token_tree" and rest[0].text[0] == pattern.text[0]
            whole = is_alike and _match(pattern.tokens[1:-1], inner, matches) == len(inner)
            length = 1 if whole else None
        else:
            length = 1 if rest[0].text == pattern.text else None
        if length is None:
            return None
        at += length
    return at


def _match_fragment(pattern: Node, tokens: list[Node], following: str, matches: Matches) -> int:
    kind, ends = pattern["type"].text, (",", ";", "=>", following)
    stops = (
        index
        for index, own in enumerate(tokens)
        if own.text in ends or (kind == "ty" and own.text.startswith("{"))
    )
    length = 1 if kind in _ONE_TOKEN else next(stops, len(tokens))
    text = " ".join(own.text for own in tokens[:length])
    matches[pattern["name"].text] = f"({text})" if kind == "expr" else text
    return length


def _match_repeatedly(pattern: Node, tokens: list[Node], matches: Matches) -> int:
    (inner, separator), at = _repetition(pattern), 0
    names = _variables(inner)
    matches.update({name: [] for name in names})
    while True:
        once: Matches = {}
        skipped = int(bool(at and separator))
        if skipped and [own.text for own in tokens[at : at + 1]] != [separator]:
            return at
        if not (length := _match(inner, tokens[at + skipped :], once)):
            return at
        at += skipped + length
        for name in names:
            matches[name].append(once[name])


def _variables(nodes: list[Node]) -> set[str]:
    inner = (_variables(own.tokens) for own in nodes)
    return {own.text for own in nodes if own.kind == "metavariable"}.union(*inner)


def _filled(template: list[Node], matches: Matches) -> str:
    def filled(node: Node) -> str:
        if node.kind == "metavariable":
            return "crate" if node.text == "$crate" else str(matches[node.text])
        if node.kind == "token_repetition":
            inner, separator = _repetition(node)
            lists = [name for name in _variables(inner) if isinstance(matches.get(name), list)]
            rounds = zip(*(matches[name] for name in lists), strict=True)
            each = (matches | dict(zip(lists, own, strict=True)) for own in rounds)
            return f" {separator} ".join(_filled(inner, own) for own in each)
        return _filled(node.tokens, matches) if node.kind == "token_tree" else node.text

    return " ".join(map(filled, template)).replace("' static", "'static")
