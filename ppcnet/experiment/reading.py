"""From a name, a file or a mapping, and some overrides, to a valid ``Experiment``."""

import reprlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from ppcnet.configs import BUILT_IN
from ppcnet.errors import InputError
from ppcnet.experiment.safe_yaml import NAMES, parse_yaml, read_yaml, require_small
from ppcnet.experiment.schema import Experiment
from ppcnet.populations import Population
from ppcnet.spec import Spec, unknown
from ppcnet.tasks.base import TASKS, Task

Source = str | PathLike[str] | Mapping[str, Any] | Task | Experiment
Overrides = Iterable[str] | Mapping[str, Any]


def read_config(source: Source, overrides: Overrides = ()) -> Experiment:
    """Read and check a config.

    Args:
        source: A built-in name, a YAML path, a mapping of the same form, or a task.
        overrides: Dotted keys, as ``["train.steps=100"]`` or ``{"train.steps": 100}``.

    Examples:
        >>> ppcnet.read_config("search", ["task.set_sizes=1,2,4"]).task.set_sizes
        (1, 2, 4)
    """
    settings = _settings(source)
    changes = parse_overrides(overrides)
    for section in (*Experiment.model_fields, "task.population"):  # merged, not replaced
        if isinstance(changes.get(section), Mapping):
            if section == "task.population" and "kind" in changes[section]:
                continue  # a whole population
            changes |= {f"{section}.{key}": value for key, value in changes.pop(section).items()}
    for key in sorted(
        changes,
        key=lambda key: (key.count("."), not key.endswith(".kind"), not key.endswith(".file")),
    ):
        # The name of a parameter, a subject or a column may hold a dot.
        dots = 1 if key.startswith(("fixed.", "subject.")) else 2 if key.startswith(NAMES) else -1
        _override(settings, key.split(".", dots), changes[key])
    try:
        experiment = Experiment.model_validate(settings)
    except ValidationError as error:
        raise InputError(_explain(error, settings)) from None
    _require_storable(experiment.task)
    return experiment


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    changes = {}
    for text in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = text.partition("=")
        if not (key and equals and value):
            raise InputError(f'"{text}" is not an override; write key=value, as in train.steps=100')
        is_name = key.startswith(NAMES) and value[0] not in "[{" and value != "null"
        changes[key.strip()] = value if is_name else parse_yaml(value, text, key.strip())
    return changes


def _settings(source: Source) -> dict[str, Any]:
    if isinstance(source, Experiment):
        return source.model_dump(mode="json")
    if isinstance(source, Task):
        if (known := TASKS.get(source.kind)) is None or known.__qualname__ != type(
            source
        ).__qualname__:
            raise InputError(f'{type(source).__name__} needs a kind of its own: kind: str = "NAME"')
        _require_storable(source)
        return {"task": source.model_dump(mode="json")}
    if isinstance(source, Mapping):
        require_small(source, "the config")
        return deepcopy(dict(source))
    path = BUILT_IN.get(source, Path(source)) if isinstance(source, str) else Path(source)
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a config")
    if not path.exists():
        is_name = not path.suffix and len(path.parts) == 1
        raise InputError(
            unknown("config", source, sorted(BUILT_IN)) if is_name else f"{path}: no such file"
        )
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise InputError(f'{path} is not a config; "ppcnet config search" prints one')
    with suppress(KeyError, TypeError):  # a file that a config names lies beside that config
        population = settings["task"]["population"]
        population["file"] = str(path.parent / population["file"])
    return settings


def _require_storable(task: Task) -> None:
    """A config holds values and no classes. Read back, a subclass would become its parent."""
    for name, part in task:
        declared = type(task).model_fields[name].annotation
        if isinstance(part, Spec) and type(part) not in _classes_in(declared):
            own = type(part).__name__
            raise InputError(
                f"task.{name} is a {own}, which a config would not keep; declare it in a task of "
                f"your own, as in {name}: {own} = {own}()"
            )


def _classes_in(annotation: Any) -> list[Any]:
    """Those of a union, however deeply it is nested."""
    return [annotation, *(cls for inner in get_args(annotation) for cls in _classes_in(inner))]


def _override(settings: dict[str, Any], path: list[str], value: Any) -> None:
    section = settings
    for depth, key in enumerate(path[:-1], 1):
        if section.get(key) is None:
            section[key] = {}
        section = section[key]
        if not isinstance(section, dict):
            raise InputError(f"{'.'.join(path)}: {'.'.join(path[:depth])} has no keys below it")
    if path[0] == "task" and path[-1] == "kind" and section.get("kind", value) != value:
        # The keys of one kind mean nothing to another, except those that they have in common.
        kept: Collection[str] = (
            TASKS[value].model_fields if len(path) == 2 and str(value) in TASKS else ()
        )
        kept = Population.model_fields.keys() - {"neurons"} if "population" in path else kept
        for key in section.keys() - kept:
            del section[key]
    if path[1:] == ["population", "file"]:  # what was read from the last file no longer holds
        for key in ("table", "neurons"):
            section.pop(key, None)
    section[path[-1]] = value


def _explain(error: ValidationError, settings: dict[str, Any]) -> str:
    """The first fault, by its dotted key."""
    fault = error.errors()[0]
    keys, section = [], settings
    for part in fault["loc"]:  # which also names list positions and the branches of unions
        if isinstance(section, dict) and isinstance(part, str) and part in section:
            keys.append(part)
            section = section[part]
    key = ".".join(keys)
    match fault["type"]:
        case "value_error":
            return f"{key or 'config'}: {fault['ctx']['error']}"
        case "missing":
            return f"{key or 'config'}: {fault['loc'][-1]} is missing"
        case "union_tag_invalid":
            kinds = fault["ctx"]["expected_tags"].replace("'", "").split(", ")
            return f"{key}: {unknown('kind', fault['ctx']['tag'], kinds)}"
        case "model_type" | "model_attributes_type":
            return f"{key} is a section, not a value; set a key below it, as in {key}.KEY=VALUE"
        case "too_long":
            return f"{key}: too many values: the limit is {fault['ctx']['max_length']}"
    return (
        f"{key}: got {reprlib.repr(fault['input'])}, but {fault['msg'].replace('Input', 'it', 1)}"
    )
