"""The base of everything that can be written in a config."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ppcnet.runtime import limits

T = TypeVar("T")


def _as_sequence(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int | float) else value


Several = Annotated[tuple[T, ...], BeforeValidator(_as_sequence), Field(min_length=1)]
"""One or more values, written as ``4``, ``1,2,4`` or ``[1, 2, 4]``."""
Levels = Annotated[Several[T], Field(max_length=limits.LEVELS)]
"""The same, where each value is a condition that gets scores of its own."""

Degrees = Annotated[float, Field(ge=-limits.LARGEST, le=limits.LARGEST)]
Spread = Annotated[float, Field(ge=limits.SMALLEST, le=limits.LARGEST)]
"""A width in degrees, or a concentration."""
SpreadOrZero = Annotated[float, Field(ge=0, le=limits.LARGEST)]

Text = Annotated[str, BeforeValidator(str)]
"""A name, even one that YAML reads as a number."""


class Spec(BaseModel):
    """Validated, immutable settings. An attribute's docstring is its comment in the YAML."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def nested_keys(cls) -> list[str]:
        """Dotted keys of the sections below this one, to suggest for a misplaced key."""
        return [
            f"{name}.{key}"
            for name, field in cls.model_fields.items()
            if isinstance(field.default, Spec)
            for key in type(field.default).model_fields
        ]

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """A copy with these values, wherever none was given."""
        unsaid = defaults.keys() - self.model_fields_set
        return self.model_copy(update={key: defaults[key] for key in unsaid})

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, data: Any) -> Any:
        """Refuse unknown keys, and fill a partly given section from its default."""
        if not isinstance(data, dict):
            return data
        for key, value in data.items():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields, cls.nested_keys()))
            default = cls.model_fields[key].default
            if isinstance(value, dict) and isinstance(default, Spec):
                usual = default.model_dump(include={"kind", *default.model_fields_set})
                if value.get("kind", usual.get("kind")) == usual.get("kind"):
                    data = data | {key: usual | value}
        return data


def unknown(what: str, name: object, choices: Iterable[str], nested: Iterable[str] = ()) -> str:
    """A message for a name that is not among the choices, with the nearest one if any is near."""
    spellings = {key.rpartition(".")[2]: key for key in nested} | {key: key for key in choices}
    nearest = get_close_matches(str(name).lower(), spellings, n=1)
    if nearest:
        return f'unknown {what} "{name}"; did you mean "{spellings[nearest[0]]}"?'
    return f'unknown {what} "{name}"; expected one of {", ".join(choices)}'
