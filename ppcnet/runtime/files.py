"""Writing a file so that a crash, a full disk or a second command never damages what is there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from ppcnet.errors import InputError

PARTIAL = ".ppcnet-partial"


@contextmanager
def replacing(path: Path, new: bool = False) -> Iterator[BinaryIO]:
    """A file that is written beside ``path``, and takes its name only once it is whole.

    Args:
        new: Refuse a name that is taken, now or by then.
    """
    taken = InputError(f"{path} already exists; choose another --out")
    if new and os.path.lexists(path):
        raise taken
    make_folder(path.parent)
    partial = path.with_name(f".{uuid4().hex}{PARTIAL}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if new:
            path.touch(exist_ok=False)
        partial.replace(path)
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{folder} cannot be a folder: a file is in the way") from None
