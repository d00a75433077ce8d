"""Writing results so that a crash or a second command never damages what is there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from ppcnet.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that is written beside ``path``, and takes its name only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def refuse_to_overwrite(folder: Path, names: Iterable[str], advice: str = "") -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}; choose another --out{advice}")


@contextmanager
def fresh_output(out: str | os.PathLike[str] | None, names: Iterable[str]) -> Iterator[Path | None]:
    """An optional output folder, claimed and known to hold none of these names."""
    if out is None:
        yield None
        return
    with claimed(Path(out)):
        refuse_to_overwrite(Path(out), names)
        yield Path(out)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make an output folder, and keep other commands out of it for a while."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{folder} cannot be a folder: a file is in the way") from None
    try:
        held = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"another command is writing to {folder}") from None
    with held:
        yield
