"""A table of text that remembers where each cell came from, so that errors can say so."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from ppcnet.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
RANKED_WORDS = {"low": "1e300", "medium": "2e300", "high": "3e300"}


def column_name(header: object) -> str:
    """``" Set Size "`` is ``set_size``, and ``Stimulus1`` is ``stimulus_1``."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=\d+$)", "_", str(header).strip().lower())


def label(text: str) -> str:
    """One spelling for each level of a factor: ``6``, ``6.0`` and ``6,0``; ``Low`` and ``low``."""
    try:
        return f"{float(text.replace(',', '.').replace('−', '-')) + 0.0:.10g}"
    except ValueError:
        return {"true": "1", "false": "0"}.get(text.lower(), text.lower())


def ordered(labels: pd.Series) -> list[str]:
    """The distinct labels: numbers by size, then low, medium and high, then other words."""
    distinct = pd.Series(labels.unique()).astype(str).sort_values()
    size = pd.to_numeric(distinct.replace(RANKED_WORDS), errors="coerce")
    return list(distinct[size.sort_values(kind="stable").index])


@dataclass(frozen=True)
class Cells:
    """A table as it was read.

    Attributes:
        text: Stripped strings, indexed by line number.
        source: The file's name, or what stands for it.
        unit: What the index counts: lines, or rows.
    """

    text: pd.DataFrame
    source: str
    unit: str = "line"

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str, unit: str = "line") -> Self:
        text = frame.astype("string").fillna("").apply(lambda column: column.str.strip())
        text = text.rename(columns=column_name)
        return cls(text[(text != "").any(axis=1)], source, unit)

    def __contains__(self, column: str) -> bool:
        return column in self.text

    def renamed(self, columns: Mapping[str, str]) -> Self:
        """Give the columns our names, from a mapping of our name to theirs."""
        theirs = {column_name(a): column_name(b) for b, a in columns.items()}
        for column in theirs:
            self[column]
        displaced = [ours for ours in theirs.values() if ours in self and ours not in theirs]
        return replace(self, text=self.text.drop(columns=displaced).rename(columns=theirs))

    def where(self, column: str, values: Sequence[object], keep: bool = True) -> Self:
        chosen = self.labels(column_name(column)).isin([label(str(value)) for value in values])
        return replace(self, text=self.text[chosen == keep])

    def __getitem__(self, column: str) -> pd.Series:
        if column not in self:
            raise InputError(
                f'{self.source}: no column "{column}" among {", ".join(filter(None, self.text))}; '
                f"if it has another name, give that as fit.columns.{column}=NAME"
            )
        if isinstance(self.text[column], pd.DataFrame):
            raise InputError(f'{self.source}: two columns are named "{column}"')
        return self.text[column]

    def blank(self, column: str) -> pd.Series:
        return self[column].str.lower().isin(MISSING).astype(bool)

    def labels(self, column: str) -> pd.Series:
        return self[column].map({text: label(text) for text in self[column].unique()})

    def numbers(self, column: str, optional: bool = False) -> pd.Series:
        """Floats, with a point or a comma as the decimal mark; NaN for a blank if optional."""
        text = self[column].str.replace("−", "-").str.removesuffix("°")
        if text.str.contains(",").any():
            grouped = text.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")
            self.refuse(column, grouped, "one decimal mark throughout, and no thousands mark")
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        self.refuse(column, ~np.isfinite(values) & ~(self.blank(column) & optional), "a number")
        return values

    def codes(
        self, column: str, meanings: Mapping[str, float], optional: bool = False
    ) -> pd.Series:
        """What each cell stands for; NaN for a blank if optional."""
        values = self.labels(column).map(meanings).astype(float)
        *most, last = meanings
        bad = values.isna() & ~(self.blank(column) & optional)
        self.refuse(column, bad, f"{', '.join(most)} or {last}" if most else last)
        return values

    def refuse(self, column: str, bad: pd.Series, expected: str) -> None:
        if bad.any():
            self._fail(column, int(np.argmax(bad.to_numpy(dtype=bool))), expected)

    def _fail(self, column: str, position: int, expected: str) -> NoReturn:
        cell = self[column].iloc[position]
        shown = f'"{cell[:40]}"' if cell else "empty"
        place = f"{self.source}, {self.unit} {self.text.index[position]}"
        raise InputError(f"{place}: {column} is {shown}; expected {expected}")
