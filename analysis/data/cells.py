"""A table of text that remembers where each cell came from, so that errors can say so."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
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

    def has(self, optional: str) -> bool:
        """Whether an optional column is there. A misspelt one would change a fit unnoticed."""
        if optional in self.stems:
            return True
        for near in get_close_matches(optional, self.stems, n=1, cutoff=0.8):
            self.ask_about(near, optional)
        return False

    def ask_about(self, theirs: str, ours: str) -> NoReturn:
        raise InputError(
            f'{self.source}: is "{theirs}" the {ours}? If so, set fit.columns.{ours}={theirs}; '
            f"if not, fit.ignore={theirs}"
        )

    @property
    def stems(self) -> set[str]:
        """The names of the columns, with ``contrast`` for ``contrast_1``, ``contrast_2``, …"""
        return {re.sub(r"_\d+$", "", name) for name in self.text}

    def renamed(self, columns: Mapping[str, str], ignored: Iterable[str] = ()) -> Self:
        """Give the columns our names, from a mapping of our name to theirs."""
        names: dict[str, str] = {}
        for ours, theirs in columns.items():
            if not (found := self._named(theirs)):
                raise InputError(f"fit.columns.{ours}: {self._lacks(theirs)}")
            names |= {name: ours + name.removeprefix(theirs) for name in found}
        dropped = [ours for ours in names.values() if ours in self and ours not in names]
        dropped += [name for stem in ignored for name in self._named(stem)]
        return replace(self, text=self.text.drop(columns=dropped).rename(columns=names))

    def where(self, column: str, values: Sequence[object], keep: bool = True) -> Self:
        chosen = self.labels(column_name(column)).isin([label(str(value)) for value in values])
        return replace(self, text=self.text[chosen == keep])

    def __getitem__(self, column: str) -> pd.Series:
        if column not in self:
            raise InputError(
                f"{self._lacks(column)}; if it has another name, give that as "
                f"fit.columns.{column}=NAME"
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

    def _named(self, stem: str) -> list[str]:
        """The column of this name, or else those that number it."""
        numbered = [name for name in self.text if re.fullmatch(rf"{re.escape(stem)}_\d+", name)]
        return [stem] if stem in self else numbered

    def _lacks(self, column: str) -> str:
        return f'{self.source}: no column "{column}" among {", ".join(filter(None, self.text))}'

    def _fail(self, column: str, position: int, expected: str) -> NoReturn:
        cell = self[column].iloc[position]
        shown = f'"{cell[:40]}"' if cell else "empty"
        place = f"{self.source}, {self.unit} {self.text.index[position]}"
        raise InputError(f"{place}: {column} is {shown}; expected {expected}")
