"""The modules and the tensors that a callable holds."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from typing import Any

import torch
from torch.nn import Module

from .._nested import unused

# Decorators and lambdas seldom wrap a model more deeply.
DEPTH = 4


class Subject:
    """The largest module's names are kept as they are. Those of others begin with their variable's."""

    def __init__(self, function: object) -> None:
        held = list(_held(function, "", DEPTH))
        self.is_compiled = any(_is_compiled(own) for _, own in held)
        roots = [(name, own) for name, own in held if isinstance(own, Module)]
        roots.sort(key=lambda root: -len(list(root[1].modules())))
        self.modules: dict[str, Module] = {}
        self.compiled: list[str] = [""] if self.is_compiled else []
        seen: set[Module] = set()
        for at, (name, root) in enumerate(roots):
            for path, module in root.named_modules(seen, name if at else ""):
                path = _without_wrapper(path)
                self.modules[path] = module
                self.compiled += [path] if _is_compiled(module) else []
        self.is_compiled = bool(self.compiled)
        self._loose = [(name, own) for name, own in held if isinstance(own, torch.Tensor)]

    @cached_property
    def tensors(self) -> dict[str, torch.Tensor]:
        """A tensor that several modules share has the first of its names, as in PyTorch."""
        found: dict[int, tuple[str, torch.Tensor]] = {}
        for path, module in self.modules.items():
            for name, own in chain(
                module._parameters.items(), module._buffers.items(), vars(module).items()
            ):
                if isinstance(own, torch.Tensor):
                    found.setdefault(id(own), (f"{path}.{name}" if path else name, own))
        for name, own in self._loose:
            found.setdefault(id(own), (name, own))
        named: dict[str, torch.Tensor] = {}
        for name, own in found.values():
            named[unused(name, named)] = own
        return named

    def align_with(self, reference: "Subject") -> None:
        """Takes off the modules that only wrap this one, as `DistributedDataParallel` does."""
        while True:
            children = [path for path in self.modules if path and "." not in path]
            is_inner = len(children) == 1 and children[0] not in reference.modules
            if not is_inner or self.modules[""]._parameters:
                return
            inner = children[0]
            paths = {
                path: path.removeprefix(inner).removeprefix(".") for path in self.modules if path
            }
            self.modules = {new: self.modules[old] for old, new in paths.items()}
            self.compiled = [paths.get(path, "") for path in self.compiled]

    def watchable(self, is_eager: bool) -> dict[str, Module]:
        """Hooks inside a compiled module would change what is compiled, and so what is tested."""
        closed = () if is_eager else self.compiled
        return {
            path: module
            for path, module in self.modules.items()
            if path
            and not isinstance(module, torch.jit.ScriptModule)
            and not any(own in ("", path) or path.startswith(f"{own}.") for own in closed)
        }


def _without_wrapper(path: str) -> str:
    return ".".join(part for part in path.split(".") if part != "_orig_mod")


def _is_compiled(own: object) -> bool:
    if isinstance(own, Module):
        return own._compiled_call_impl is not None or _is_compiled(vars(own).get("forward"))
    return inspect.isfunction(own) and hasattr(own, "_torchdynamo_orig_callable")


def _held(holder: Any, name: str, depth: int) -> Iterator[tuple[str, object]]:
    """`holder`, and what it refers to. Only functions lead further, since other objects lead anywhere."""
    yield name, holder
    if depth == 0 or isinstance(holder, (Module, torch.Tensor, type)) or inspect.ismodule(holder):
        return
    for key, part in _variables(holder):
        yield from _held(part, key, depth - 1)
    members = holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
    items = enumerate(holder) if isinstance(holder, (list, tuple)) else members.items()
    yield from (
        (f"{name}.{at}".removeprefix("."), own) for at, own in items if isinstance(own, Module)
    )


def _variables(function: Any) -> Iterator[tuple[str, object]]:
    if isinstance(function, partial):
        yield "", function.func
        yield from ((f"argument.{at}", own) for at, own in enumerate(function.args))
        yield from function.keywords.items()
    elif inspect.ismethod(function):
        yield "self", function.__self__
    elif inspect.isfunction(function):
        if hasattr(function, "__wrapped__"):
            yield "", function.__wrapped__
        if (function.__module__ or "").partition(".")[0] == "torch":
            return
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                yield name, cell.cell_contents
        defaults = reversed(function.__defaults__ or ())
        yield from zip(reversed(code.co_varnames[: code.co_argcount]), defaults, strict=False)
        yield from (
            (name, function.__globals__[name])
            for name in code.co_names
            if name in function.__globals__
        )
