"""The built-in experiments. Each YAML file gives what differs from the defaults."""

from itertools import takewhile
from pathlib import Path

BUILT_IN = {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}


def heading(name: str) -> list[str]:
    """The comment lines that open a built-in config."""
    lines = BUILT_IN[name].read_text(encoding="utf-8").splitlines()
    return list(takewhile(lambda line: line.startswith("#"), lines))
