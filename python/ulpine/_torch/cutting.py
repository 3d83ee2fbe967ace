"""Cuts a recorded model into pieces, at the tensors that the candidate's modules took and gave."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from .calls import Call
from .candidate import Run
from .export import Cut, Read, behind
from .given import Given
from .trace import Trace
from .values import Value

Owner = Call[Value]


@dataclass(eq=False)
class Result:
    """The candidate has `given` where the code of `owner`, without its submodules, gives `value`."""

    key: str
    owner: Owner
    value: Value
    given: Given
    order: int


@dataclass(eq=False)
class Piece:
    owners: list[Owner]
    results: list[Result] = field(default_factory=list)
    readers: dict[Given | Value, tuple[Owner, int]] = field(default_factory=dict)
    """For each tensor and source that it starts from, who reads that first, and when."""
    strays: dict[Given | Value, tuple[Owner, int]] = field(default_factory=dict)
    """The same for what it does not read, and the candidate sends a gradient to all the same."""
    stoppers: list[Owner] = field(default_factory=list)
    """Those who gave it a tensor with no gradient, and so are at fault if its gradients lack that."""
    hands_on: bool = False
    """Whether the candidate's module gives back its input, where the reference's does not."""


class Cutting:
    """Each call of a module is a piece. Calls share one if a gradient flows between them where the
    candidate has no tensor to show it, or if they share a weight."""

    def __init__(self, trace: Trace, run: Run, uncut: Collection[Given] = ()) -> None:
        self.trace, self.run = trace, run
        self.twins: dict[Owner, Call[Given]] = {trace.calls.root: run.calls.root} | self._twins()
        self._owners_of_twins = {twin: own for own, twin in self.twins.items()}
        self._paths = {own.path for own in self.twins}
        self.results: dict[Given, Result] = {}
        self.outputs: list[Result] = []
        self.ports: dict[tuple[Owner, Given], str] = {}
        self._starts: dict[Owner, dict[Value, Given]] = defaultdict(dict)
        self._repeats: dict[tuple[Given, Value], Given] = {}
        self._first_cuts: dict[Value, Given] = {}
        self._pieces = {own: Piece([own]) for own in self.twins}
        for producer, reader, name, value, given in self._crossings():
            if (
                given not in uncut
                and value.varies
                and not value.refusal
                and value not in trace.weights
            ):
                self._cross(producer, reader, name, value, given)
        self._add_outputs()
        while self._merge():
            pass
        self._find_strays()

    def pieces(self) -> list[Piece]:
        return [own for own in dict.fromkeys(self._pieces.values()) if own.results or own.strays]

    def piece_of(self, owner: Owner) -> Piece:
        return self._pieces[owner]

    def owner_by_name(self, name: str) -> str:
        """The path of the innermost module that both sides call, and that holds a module or a weight."""
        while name not in self._paths:
            name = name.rpartition(".")[0]
        return name

    def owner(self, call: Call[Value] | None) -> Owner:
        while call is not None and call not in self.twins:
            call = call.parent
        return call or self.trace.calls.root

    def owner_of_twin(self, twin: Call[Given] | None) -> Owner:
        while twin is not None and twin not in self._owners_of_twins:
            twin = twin.parent
        return self._owners_of_twins[twin or self.run.calls.root]

    def read(self, piece: Piece, reader: Owner, value: Value) -> Read:
        """What `piece` takes for a `value` that the code of `reader` uses."""
        given = self._starts[reader].get(value)
        if given is None and value.site and self.owner(value.site.call) is not reader:
            given = self._first_cuts.get(value)
        if given is None:
            return value
        result = self.results[given]
        if self._pieces[result.owner] is not piece:
            return Cut(given, self.port(reader, given), given.data)
        is_own = result.owner is reader and result.value is value
        return value if is_own else self.read(piece, result.owner, result.value)

    def operand(self, piece: Piece, of: Value, operand: Value) -> Read:
        return self.read(piece, self.owner(of.site.call if of.site else None), operand)

    def port(self, reader: Owner, given: Given) -> str:
        return (
            self.ports.get((reader, given))
            or f"{self.results[given].key.partition('/')[2]} in {reader.path}"
        )

    def _twins(self) -> dict[Owner, Call[Given]]:
        """The calls that both sides make, with tensors that fit."""
        ours, theirs = self.trace.calls, self.run.calls
        by_name = {(own.path, own.number): own for own, begins in theirs.events if begins}
        twins = {}
        for call in (own for own, begins in ours.events if begins):
            twin = by_name.get((call.path, call.number))
            if twin is None or ours.counts[call.path] != theirs.counts[call.path]:
                continue
            if _shared(call.outputs, twin.outputs) and len(
                _shared(call.inputs, twin.inputs)
            ) == len(twin.inputs):
                twins[call] = twin
        return twins

    def _crossings(self) -> Iterator[tuple[Owner, Owner, str, Value, Given]]:
        """Each tensor that passes from the code of one call to that of another, in order."""
        root = self.trace.calls.root
        for name, value, given in _shared(root.inputs, self.run.calls.root.inputs):
            yield root, root, f"input.{name}", value, given
        for call, begins in self.trace.calls.events:
            if call in self.twins:
                twin, parent = self.twins[call], self.owner(call.parent)
                path = call.path + (f"#{call.number + 1}" if call.number else "")
                sides = (call.inputs, twin.inputs) if begins else (call.outputs, twin.outputs)
                producer, reader = (parent, call) if begins else (call, parent)
                for name, value, given in _shared(*sides):
                    port = f"{path}.{'input' if begins else 'output'}" + (
                        "" if name == "0" else f".{name}"
                    )
                    yield producer, reader, port, value, given

    def _cross(self, producer: Owner, reader: Owner, name: str, value: Value, given: Given) -> None:
        if given in self.results and not _is_copy(value, self.results[given].value):
            # The candidate hands on a tensor where the reference computes one. That is a result too.
            self._pieces[producer].hands_on |= self.owner(producer.parent) is reader
            given = self._repeats.setdefault((given, value), Given(given.data, None))
        if given not in self.results:
            self.results[given] = Result(f"named/{name}", producer, value, given, len(self.results))
            self._pieces[producer].results.append(self.results[given])
        result = self.results[given]
        if self.can_cut(result):
            self._starts[reader].setdefault(value, given)
            self._first_cuts.setdefault(value, given)
            self.ports.setdefault((reader, given), name)
        elif given.is_detached:
            self._pieces[reader].stoppers.append(result.owner)

    def can_cut(self, result: Result) -> bool:
        return result.given.edge is not None or not result.value.has_gradient

    def _add_outputs(self) -> None:
        """An output is a module's result under another key, or else a result of the model itself."""
        root = self.trace.calls.root
        for at, (name, value) in enumerate(self.trace.outputs.items()):
            given = self.run.calls.root.outputs.get(name)
            result = self.results.get(given) if given else None
            is_free = result and result.key.startswith("named/") and _is_copy(value, result.value)
            if result and is_free and self.can_cut(result):
                result.key = f"output/{name}"
                continue
            seeds = [(None, self.run.seeds[name])] if name in self.run.seeds else []
            fresh = Given(self.run.outputs[name], None, list(seeds))
            self.outputs.append(
                Result(f"output/{name}", root, value, fresh, len(self.results) + at)
            )
            self._pieces[root].results.append(self.outputs[-1])
            if given and seeds:
                # To the tensor that it was, its cotangent comes from the model itself.
                twin = self.twins[root]
                given.gradients = [
                    (twin if own is seeds[0][1] else by, own) for by, own in given.gradients
                ]

    def _merge(self) -> bool:
        """Notes what each piece reads, and merges those that must be one. Says if there were any."""
        pairs: list[tuple[Owner, Owner]] = []
        first_readers: dict[Value, Owner] = {}
        for piece in self.pieces():
            piece.readers = {}
            for reader, time, read in self._reads(piece):
                if isinstance(read, Cut):
                    assert isinstance(read.identity, Given)
                    piece.readers.setdefault(read.identity, (reader, time))
                elif read.key:
                    piece.readers.setdefault(read, (reader, time))
                    if read.has_gradient:
                        pairs.append(
                            (piece.owners[0], first_readers.setdefault(read, piece.owners[0]))
                        )
                elif read.has_gradient and read.site:
                    pairs.append((piece.owners[0], self.owner(read.site.call)))
        return sum(self._join(self._pieces[a], self._pieces[b]) for a, b in pairs) > 0

    def _find_strays(self) -> None:
        for given, result in self.results.items():
            is_cut = result.value.has_gradient and self.can_cut(result)
            for reader in (self.owner_of_twin(by) for by, _ in given.gradients if by and is_cut):
                piece = self._pieces[reader]
                if piece is not self._pieces[result.owner] and given not in piece.readers:
                    piece.strays[given] = reader, 0
        root, read = (
            self.trace.calls.root,
            {own for piece in self.pieces() for own in piece.readers},
        )
        self._pieces[root].strays |= {
            own: (root, 0) for own in self.run.gradients if own not in read
        }

    def _reads(self, piece: Piece) -> Iterator[tuple[Owner, int, Read]]:
        results = [(own, self.read(piece, own.owner, own.value)) for own in piece.results]
        for value in behind(
            [read for _, read in results], lambda of, own: self.operand(piece, of, own)
        ):
            if isinstance(value, Value) and value.site:
                reader = self.owner(value.site.call)
                for operand in filter(None, value.operands):
                    yield reader, value.site.number, self.read(piece, reader, operand)
        for result, read in results:
            yield result.owner, result.value.site.number + 1 if result.value.site else 0, read

    def _join(self, piece: Piece, other: Piece) -> bool:
        if piece is other:
            return False
        piece.owners += other.owners
        piece.results += other.results
        piece.stoppers += other.stoppers
        piece.hands_on |= other.hands_on
        self._pieces.update(dict.fromkeys(other.owners, piece))
        return True


def _is_copy(value: Value | None, original: Value) -> bool:
    while value is not None and value is not original and value.operator == "Identity":
        value = value.operands[0]
    return value is original


def _shared(ours: dict[str, Value], theirs: dict[str, Given]) -> list[tuple[str, Value, Given]]:
    both = ((name, own, theirs[name]) for name, own in ours.items() if name in theirs)
    return [(name, own, given) for name, own, given in both if own.shape == tuple(given.data.shape)]
