"""A config as YAML, with every key spelt out under its comment."""

from collections.abc import Iterator

import yaml

from ppcnet.configs import BUILT_IN, heading
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.spec import Spec


def config(source: Source, overrides: Overrides = ()) -> str:
    """The full YAML of a config, ready to edit."""
    top = heading(source) if isinstance(source, str) and source in BUILT_IN else []
    return "\n".join([*top, *[""] * bool(top), *_lines(read_config(source, overrides), ""), ""])


def _lines(section: Spec, indent: str) -> Iterator[str]:
    values = section.model_dump(mode="json")
    for key, field in type(section).model_fields.items():
        if field.exclude:
            continue
        nested = isinstance(getattr(section, key), Spec)
        if (nested or key in ("fixed", "subject")) and not indent:
            yield ""
        for line in (field.description or "").splitlines():
            yield f"{indent}# {line}"
        if nested:
            yield f"{indent}{key}:"
            yield from _lines(getattr(section, key), indent + "  ")
        else:
            inline = yaml.safe_dump([values[key]], default_flow_style=True, width=10**6)
            yield f"{indent}{key}: {inline.strip()[1:-1]}"
