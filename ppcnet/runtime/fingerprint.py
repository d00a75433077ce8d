"""A digest of a user's code, so that a stored result is never taken for that of other code.

The digest is of the compiled code, with the functions, classes and constants that it names. So it
covers a task in a notebook and helpers in other files, and a comment does not change it.
"""

import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dis import get_instructions
from functools import cached_property, partial
from hashlib import sha256
from importlib.util import find_spec
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from numpy.random import Generator, RandomState
from pydantic import BaseModel
from torch import Tensor

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
BOOKKEEPING = ("__", "_abc_", "model_")
"""Names of what Python and pydantic put into a class."""


def fingerprint(code: object) -> str:
    """Of a class or a function. It is empty for one of ppcnet's own."""
    if is_built_in(code):
        return ""
    words = _Reader(_package(code)).words(code)
    return sha256("\0".join(words).encode(errors="replace")).hexdigest()[:16]


def is_built_in(thing: object) -> bool:
    """Whether a class or a function is part of ppcnet."""
    return _package(thing) == "ppcnet"


def _package(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return str(name).partition(".")[0]


class _Reader:
    """Follows names through the user's code, and stops at that of libraries."""

    def __init__(self, package: str) -> None:
        self.package = package
        self._seen: dict[int, object] = {}

    def words(self, thing: Any) -> Iterator[str]:
        if isinstance(thing, Number | str | bytes | PurePath | range | None):
            yield repr(thing)
        elif isinstance(thing, np.ndarray | Tensor):
            yield from self.words(thing.tolist())
        elif isinstance(thing, set | frozenset):
            yield from sorted(word for member in thing for word in self.words(member))
        elif isinstance(thing, tuple):
            yield from (word for member in thing for word in self.words(member))
        elif id(thing) not in self._seen:
            self._seen[id(thing)] = thing  # held, so that no other object gets its id
            yield from self.words(self._parts(thing))

    def _parts(self, thing: Any) -> tuple[Any, ...]:
        match thing:
            case list():
                return tuple(thing)
            case Mapping():
                return tuple(thing.items())
            case CodeType():
                return thing.co_code, thing.co_consts, thing.co_names
            case property():
                return (thing.fget,)
            case cached_property():
                return (thing.func,)
            case partial():
                return thing.func, thing.args, thing.keywords
            case BaseModel():
                return type(thing), *thing
            case FunctionType() if self._is_users(thing):
                cells = tuple(cell.cell_contents for cell in thing.__closure__ or ())
                defaults = thing.__defaults__, thing.__kwdefaults__
                return thing.__code__, defaults, cells, self._named_by(thing)
            case type() if self._is_users(thing):
                # The values of settings are in the config, but their classes may be the user's.
                fields = getattr(thing, "model_fields", {}).values()
                return (
                    thing.__bases__,
                    *(type(field.default) for field in fields),
                    *(
                        (name, member)
                        for name, member in sorted(vars(thing).items())
                        if isinstance(member, FunctionType) or not name.startswith(BOOKKEEPING)
                        if not name.startswith(
                            "__annotate"
                        )  # which Python writes, and not the user
                    ),
                )
            case FunctionType() | type():
                return thing.__name__, getattr(thing, "__wrapped__", None)
            case ModuleType() | Generator() | RandomState() | torch.Generator():
                return ()  # the first is followed by name, and the others change as they are used
            case staticmethod() | classmethod() | MethodType():
                return thing.__func__, getattr(thing, "__self__", None)
        if hasattr(thing, "__wrapped__"):  # such as a cached function
            return (thing.__wrapped__,)
        try:  # what pickle would store of it: for most objects, their class and their attributes
            stored = thing.__reduce_ex__(4)
        except Exception:  # an open file, a lock
            return (type(thing),)
        if isinstance(stored, str):
            return (stored,)
        return tuple(tuple(part) if isinstance(part, Iterator) else part for part in stored)

    def _named_by(self, function: FunctionType) -> tuple[Any, ...]:
        """Its globals, and what it takes from the user's other modules."""
        codes = [function.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        names = sorted({name for code in codes for name in code.co_names})
        names = [name for name in names if not name.startswith("__")]  # a file may move
        found = [function.__globals__[name] for name in names if name in function.__globals__]
        for module in found:
            if isinstance(module, ModuleType) and self._is_users(module):
                members = [vars(module)[name] for name in names if name in vars(module)]
                found += [new for new in members if not any(new is old for old in found)]
        imported = [
            step.argval
            for code in codes
            for step in get_instructions(code)
            if step.opname == "IMPORT_NAME"
        ]
        return *found, *map(self._source, imported)

    def _source(self, module: str) -> bytes | None:
        """Of a user's module that is imported inside a function, and so may not have run yet."""
        try:
            file = getattr(find_spec(module), "origin", None) or ""
        except (ImportError, ValueError):
            return None
        is_users = file.endswith(".py") and not file.startswith(INSTALLED)
        return Path(file).read_bytes() if is_users and not module.startswith("ppcnet") else None

    def _is_users(self, thing: object) -> bool:
        package = _package(thing)
        if package == self.package:
            return True
        if package == "ppcnet" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None)
        return not (file and file.startswith(INSTALLED))
