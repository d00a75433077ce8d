"""Output folders. Each belongs to one kind of command, and to one process at a time."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ppcnet.errors import InputError, Interrupted
from ppcnet.runtime import formats
from ppcnet.runtime.files import PARTIAL, make_folder, write_atomically

LABEL = "ppcnet.json"
TO_GO_ON = {"train": "repeat the command with --resume", "demo": "run: ppcnet demo --out {}"}


def read_label(folder: Path) -> dict[str, Any]:
    """Which command wrote a folder, and whether it finished; nothing if it has no label."""
    return formats.read_json(folder / LABEL, formats.FOLDER) if (folder / LABEL).is_file() else {}


@contextmanager
def claimed(folder: Path, command: str) -> Iterator[bool]:
    """Make and hold an output folder. Gives whether this command was cut short there before."""

    def write_label(finished: bool) -> None:
        label = {"format_version": formats.FOLDER, "command": command, "finished": finished}
        write_atomically(folder / LABEL, json.dumps(label).encode())

    make_folder(folder)
    try:
        held = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"another command is writing to {folder}") from None
    with held:
        label = read_label(folder)
        if label.get("command", command) != command:
            raise InputError(
                f"{folder} already holds the work of ppcnet {label['command']}; "
                "choose another --out"
            )
        if not label:
            write_label(False)
        for place in (".", "checkpoints", "figures", "figures/training", "finished"):
            for left_by_a_kill in (folder / place).glob(f".*{PARTIAL}"):
                left_by_a_kill.unlink()
        try:
            yield label.get("finished") is False
        except InputError:
            if not label:
                (folder / LABEL).unlink()
            raise
        except Interrupted as stop:  # a sweep's advice replaces that of its runs
            advice = TO_GO_ON.get(command, "repeat the command")
            stop.advice = advice.format(shlex.quote(str(folder)))
            raise
        if not label.get("finished"):
            write_label(True)


@contextmanager
def fresh_output(
    out: str | PathLike[str] | None,
    command: str,
    names: Iterable[str],
    same_work: Callable[[Path], bool] = lambda _: True,
) -> Iterator[Path | None]:
    """An optional folder that holds none of these names, unless the same work was cut short."""
    if out is None:
        yield None
        return
    with claimed(Path(out), command) as cut_short:
        if not (cut_short and same_work(Path(out))):
            refuse_to_overwrite(Path(out), names)
        yield Path(out)


def refuse_to_overwrite(folder: Path, names: Iterable[str], advice: str = "") -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}; choose another --out{advice}")
