"""A table of text that remembers where each cell came from, so that errors can say so."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from ppcnet.errors import InputError
from ppcnet.runtime import limits

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
RANKED_WORDS = {"low": "1e300", "medium": "2e300", "high": "3e300"}
NUMBER_IN_A_NAME = re.compile(r"[\W_]*(\d+)[\W_]*")
LIST = r"(?s)^c?[\[(](.*)[\])]$"
"""As Python, MATLAB and R write one."""
ONE_KEY = r"^\['?([^,']*)'?\]$"


def column_name(header: object) -> str:
    """``" Set Size "`` is ``set_size``, and ``Stimulus1`` is ``stimulus_1``."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=\d+$)", "_", str(header).strip().lower())


def stem_of(column: str) -> str:
    """``contrast`` for ``contrast_1``."""
    return re.sub(r"_\d+$", "", column)


def label(text: str) -> str:
    """One spelling for each level of a factor: ``6``, ``6.0`` and ``6,0``; ``Low`` and ``low``."""
    try:
        return f"{float(text.replace(',', '.').replace('−', '-')) + 0.0:.10g}"
    except ValueError:
        return {"true": "1", "false": "0"}.get(text.lower(), text.lower())


def families(names: Iterable[str]) -> dict[str, dict[int, str]]:
    """Columns whose names differ in a number, by their name without it, and then by the number.

    >>> families(["stim1_contrast", "stim2_contrast", "rt"])
    {'stim_contrast': {1: 'stim1_contrast', 2: 'stim2_contrast'}}
    """
    found: dict[str, dict[int, str]] = {}
    for name in names:
        for number in NUMBER_IN_A_NAME.finditer(name):
            stem = "_".join(filter(None, [name[: number.start()], name[number.end() :]]))
            found.setdefault(stem or "item", {})[int(number[1][:18])] = name
    return found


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
        own: The same rows as the user has them, under their own names.
        unit: What the index counts: lines, or rows.
        name: What to call the subject, if the table names none; "" for one of several sheets.
        by_default: The subject has been given that name.
        from_workbook: The table is a sheet.
        header: The columns as they were read, before any was renamed.
        data_set: The public data set that these are the very files of.
        notes: What was filled in or passed over, for the report.
    """

    text: pd.DataFrame
    source: str
    own: pd.DataFrame
    unit: str = "line"
    name: str = ""
    by_default: bool = False
    from_workbook: bool = False
    header: tuple[str, ...] = ()
    data_set: str = ""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str, unit: str = "line") -> Self:
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        own = frame.apply(_as_text).astype("string")
        own = own[(own != "").any(axis=1)]
        text = own.rename(columns=column_name)
        return cls(text, source, own, unit, header=tuple(text))

    def assign(self, *notes: str, **columns: pd.Series | str) -> Self:
        filled = {name: pd.Series(v, self.text.index, "string") for name, v in columns.items()}
        return replace(self, text=self.text.assign(**filled), notes=(*self.notes, *notes))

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

    @cached_property
    def families(self) -> dict[str, dict[int, str]]:
        return families(self.text)

    @property
    def stems(self) -> set[str]:
        """The names of the columns, with ``contrast`` for ``contrast_1``, ``contrast_2``, …"""
        return {stem_of(name) for name in self.text}

    def unused(self, known: Collection[str]) -> list[str]:
        """The columns that are none of the known ones, nor numbered ones of those."""
        stems = set(map(stem_of, known))
        single = self.text.columns.drop_duplicates(keep=False)
        return [name for name in single if name and stem_of(name) not in stems]

    def renamed(self, columns: Mapping[str, str], ignored: Iterable[str] = ()) -> Self:
        """Give the columns our names, from a mapping of our name to theirs."""
        names: dict[str, str] = {}
        for ours, theirs in columns.items():
            if not (found := self._named(theirs)):
                raise InputError(f"fit.columns.{ours}: {self._lacks(theirs)}")
            names |= {name: ours + suffix for name, suffix in found.items()}
        dropped = [ours for ours in names.values() if ours in self and ours not in names]
        dropped += [name for stem in ignored for name in self._named(stem)]
        return replace(self, text=self.text.drop(columns=dropped).rename(columns=names))

    def one_column_an_item(self, stem: str) -> Self:
        """``stem_1``, ``stem_2``, … from columns numbered otherwise, or from a list in a cell."""
        if stem not in self:
            numbered = {name: stem + suffix for name, suffix in self._named(stem).items()}
            return replace(self, text=self.text.rename(columns=numbered))
        if stem in self.families or not self.holds_lists(stem):
            return self
        inside = self[stem].str.extract(LIST, expand=False)
        self.refuse(stem, inside.isna() & ~self.blank(stem), "a list, as in the other rows")
        between = r"\s*;\s*" if inside.str.contains(";").any() else r"\s*,\s*|\s+"
        lists = inside.fillna("").str.replace("['\"]", "", regex=True).str.strip()
        limits.require_table_cells(self.source, len(lists) * (1 + lists.str.count(between).max()))
        items = lists.str.split(between, regex=True, expand=True).fillna("")
        items.columns = [f"{stem}_{i + 1}" for i in items.columns]
        return replace(self, text=pd.concat([self.text.drop(columns=stem), items], axis=1))

    def holds_lists(self, column: str) -> bool:
        return bool(self[column].str.match(LIST).any())

    def only_trials(self, known: Collection[str]) -> Self:
        """Without the rows that hold no stimulus and no response, such as instructions."""
        own = self.text.columns.map(stem_of).isin(list(map(stem_of, known)))
        blank = self.text.loc[:, own].apply(lambda column: column.str.lower().isin(MISSING))
        empty = blank.all(axis=1)
        if empty.all() or not empty.any():
            return self
        note = (
            f"{self.source}: {empty.sum():,} of the rows hold no stimulus and no response, and "
            f"were passed over (the first is {self.unit} {empty.idxmax()})."
        )
        return replace(self.keep(~empty), notes=(*self.notes, note))

    def keep(self, rows: pd.Series) -> Self:
        return replace(self, text=self.text[rows], own=self.own[rows.to_numpy(bool)])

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

    def levels(self, column: str) -> pd.Series:
        """Labels by which to select or split trials. There, 1.1 and 1.10 may be one or two."""
        spellings: dict[str, str] = {}
        for text in self[column].unique():
            if (
                "." in label(text)
                and re.fullmatch(r"\d+\.\d+", text)
                and (other := spellings.setdefault(label(text), text)) != text
            ):
                raise InputError(
                    f'{self.source}: {column} holds both "{other}" and "{text}"; spell them alike '
                    "if they are one level, or else name them apart"
                )
        return self.labels(column)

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
        self, column: str, meanings: Mapping[str, float], optional: bool = False, advice: str = ""
    ) -> pd.Series:
        """What each cell stands for; NaN for a blank if optional."""
        values = self.labels(column).map(meanings).astype(float)
        *most, last = meanings
        bad = values.isna() & ~(self.blank(column) & optional)
        self.refuse(column, bad, (f"{', '.join(most)} or {last}" if most else last) + advice)
        return values

    def responses(
        self, column: str, meanings: Mapping[str, float], own: Mapping[str, str | None]
    ) -> pd.Series:
        """As ``codes``; but if the user has codes of their own for ours, those alone are read."""
        # PsychoPy lists the keys that were pressed, even if there was only one.
        cells = self.assign(**{column: self[column].str.replace(ONE_KEY, r"\1", regex=True)})
        if not own:
            advice = f"; name your own codes as in fit.responses.CODE={next(iter(meanings))}"
            return cells.codes(column, meanings, optional=True, advice=advice)
        for code, ours in own.items():
            if ours is not None and label(ours) not in meanings:
                expected = ", ".join(list(meanings)[:12])
                raise InputError(f'fit.responses.{code} is "{ours}"; expected {expected} or null')
        theirs = {label(c): np.nan if v is None else meanings[label(v)] for c, v in own.items()}
        if len(theirs) < len(own):
            raise InputError("fit.responses names a code twice; letter case makes no difference")
        labels = cells.labels(column)
        self.refuse(column, ~labels.isin(theirs) & ~cells.blank(column), "a code in fit.responses")
        return labels.map(theirs).astype(float)

    def refuse(self, column: str, bad: pd.Series, expected: str) -> None:
        if bad.any():
            self._fail(column, int(np.argmax(bad.to_numpy(dtype=bool))), expected)

    def _named(self, stem: str) -> dict[str, str]:
        """The column of this name, or else those that number it; each with its suffix from _1."""
        if stem in self:
            return {stem: ""}
        family = self.families.get(stem, {})
        return {name: f"_{number + (0 in family)}" for number, name in family.items()}

    def _lacks(self, column: str) -> str:
        return f'{self.source}: no column "{column}" among {", ".join(filter(None, self.text))}'

    def _fail(self, column: str, position: int, expected: str) -> NoReturn:
        cell = self[column].iloc[position]
        shown = f'"{cell[:40]}"' if cell else "empty"
        place = f"{self.source}, {self.unit} {self.text.index[position]}"
        raise InputError(f"{place}: {column} is {shown}; expected {expected}")


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype == object:  # NumPy would round and abridge an array
        column = column.map(
            lambda cell: (
                str(np.asarray(cell).tolist())
                if isinstance(cell, list | tuple | np.ndarray)
                else cell
            )
        )
    return column.astype("string").fillna("").str.strip()
