"""The one way that code outside ppcnet gets run: the user names its file."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import ppcnet
from ppcnet.errors import InputError

DEFINED: dict[str, Any] = {}
"""By name, what the file defined. Holding on to that also keeps its classes alive."""


def import_task_file(path: Path | None) -> Path | None:
    """Run a Python file, which makes the tasks, rules and classes of network in it available."""
    if path is not None:
        spec = spec_from_file_location(f"ppcnet_task_{path.stem}", path)
        if not path.is_file() or spec is None:
            raise InputError(f"{path}: no such Python file")
        sys.modules[spec.name] = module = module_from_spec(spec)
        # Not through the loader, whose cache can miss an edit that keeps the file's size.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        del sys.modules[spec.name]  # other processes cannot import it, so its classes go by value
        DEFINED.update(vars(module))
    return path


def own_network(name: str | None) -> Any:
    if name is not None and name not in DEFINED:
        raise InputError(f"--network {name}: no --task-file defines that name")
    return None if name is None else DEFINED[name]


def run_or_module(run: str | Path, name: str | None) -> tuple[Any, Any]:
    """A command's source, and its config."""
    return (run, None) if name is None else (ppcnet.load(run, network=own_network(name)), run)
