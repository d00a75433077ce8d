"""A config as YAML, with every key spelt out under its comment."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ppcnet.configs import BUILT_IN, heading
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.experiment.schema import Experiment
from ppcnet.runtime.files import write_atomically
from ppcnet.spec import Spec

TUNING = "tuning.csv"


def config(source: Source, overrides: Overrides = ()) -> str:
    """The full YAML of a config, ready to edit.

    Examples:
        >>> "steps: 100" in ppcnet.config("search", ["train.steps=100"])
        True
    """
    top = [*heading(source), ""] if isinstance(source, str) and source in BUILT_IN else []
    experiment = read_config(source, overrides)
    # An Experiment is the record of a run or a fit. Anything else is printed to be changed.
    is_record = isinstance(source, Experiment)
    values = experiment.model_dump(mode="json") if is_record else experiment.with_length_open()
    return "\n".join([*top, *_lines(experiment, values, ""), ""])


def write_config(path: Path, experiment: Experiment) -> None:
    """With any measured tuning curves beside it, so that the folder needs no other file."""
    task = experiment.task
    if table := getattr(task.population, "table", None):
        write_atomically(path.with_name(TUNING), table.encode())
        task = task.model_copy(
            update={"population": task.population.model_copy(update={"file": TUNING})}
        )
    write_atomically(path, config(experiment.model_copy(update={"task": task})).encode())


def _lines(section: Spec, values: dict[str, Any], indent: str) -> Iterator[str]:
    """A key that has no value is commented out."""
    for key, field in type(section).model_fields.items():
        if field.exclude or field.json_schema_extra == {"in_yaml": False}:
            continue
        nested = isinstance(getattr(section, key), Spec)
        if (nested or key in ("fixed", "subject")) and not indent:
            yield ""
        for line in (field.description or "").splitlines():
            yield f"{indent}# {line}"
        if nested:
            yield f"{indent}{key}:"
            yield from _lines(getattr(section, key), values[key], indent + "  ")
        elif key not in values:
            yield f"{indent}# {key}: chosen along with train.steps"
        else:
            inline = yaml.safe_dump([values[key]], default_flow_style=True, width=10**6)
            yield f"{indent}{key}: {inline.strip()[1:-1]}"
