"""YAML from anyone: it runs nothing, hides no key, and cannot swell to fill the memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ppcnet.errors import InputError
from ppcnet.runtime import limits

NAMES = tuple(
    f"fit.{key}"
    for key in (
        "priors",
        "columns",
        "ignore",
        "where",
        "exclude",
        "sheets",
        "responses",
        "groups",
        "separate",
    )
)
"""Keys whose values are names. YAML would read subject 1.10 as 1.1, 010 as 8, and no as false."""
TAG = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        return parse_yaml(file.read(limits.CONFIG_BYTES + 1), str(path))


def parse_yaml(text: str | bytes, where: str, key: str = "") -> Any:
    """A whole config, or the value of one dotted key."""
    limits.require_at_most(limits.CONFIG_BYTES, len(text), f"bytes in {where[:200]}")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        require_small(root, where)
        _keep_names(root, key)
        return root and _Constructor().construct_document(root)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: not valid YAML: {error.problem}") from None
    except Exception:  # bad bytes, a date that does not exist, brackets nested too deeply
        raise InputError(f"{where}: not a YAML text file that can be read") from None


def require_small(root: object, where: str) -> None:
    """Counts what references would expand to, in YAML nodes or in plain Python values."""
    found = [(root, 0)]
    for item, depth in found:
        item = item.value if isinstance(item, yaml.Node) else item
        if isinstance(item, Mapping | list | tuple):
            parts = item.items() if isinstance(item, Mapping) else item
            found += [(part, depth + 1) for part in parts]
        limits.require_at_most(limits.CONFIG_VALUES, len(found), f"values in {where}")
        limits.require_at_most(limits.CONFIG_DEPTH, depth, f"levels of nesting in {where}")


def _keep_names(node: yaml.Node | None, key: str) -> None:
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if isinstance(name, yaml.ScalarNode) and name.tag != f"{TAG}merge":
                name.tag = f"{TAG}str"
            _keep_names(value, f"{key}.{name.value}".lstrip("."))
    elif isinstance(node, yaml.SequenceNode):
        for value in node.value:
            _keep_names(value, key)
    elif node and key.startswith(NAMES) and node.tag != f"{TAG}null":
        node.tag = f"{TAG}str"


class _Constructor(yaml.constructor.SafeConstructor):
    """PyYAML's own would let a repeated key replace the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)
