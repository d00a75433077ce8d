"""The format of each thing that is stored. Raise one only with a migration from the last."""

import json
from pathlib import Path
from typing import Any

from ppcnet.errors import InputError

FOLDER = 1
CHECKPOINT = 1
METRICS = 1
FITS = 1


def require_readable(path: Path, found: object, newest: int) -> None:
    if not str(found).isdecimal():
        raise InputError(f"{path} is damaged or not from ppcnet: it has no format_version")
    if int(str(found)) > newest:
        raise InputError(
            f"{path} has format {found}, and this ppcnet reads up to {newest}; upgrade ppcnet"
        )


def read_json(path: Path, newest: int) -> dict[str, Any]:
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        stored = {}
    require_readable(path, stored.get("format_version"), newest)
    return stored
