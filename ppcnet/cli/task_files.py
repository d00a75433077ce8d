"""The one way that code outside ppcnet gets run: the user names its file."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from ppcnet.errors import InputError


def import_task_file(path: Path | None) -> Path | None:
    """Run a Python file, which makes the tasks that it defines available by their kind."""
    if path is not None:
        spec = spec_from_file_location(f"ppcnet_task_{path.stem}", path)
        if not path.is_file() or spec is None:
            raise InputError(f"{path}: no such Python file")
        sys.modules[spec.name] = module = module_from_spec(spec)
        # Not through the loader, whose cache can miss an edit that keeps the file's size.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        del sys.modules[spec.name]  # other processes cannot import it, so its classes go by value
    return path
