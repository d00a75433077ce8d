"""Filling in a missing column where it can mean only one thing, and asking where it can't."""

import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from ppcnet.analysis.data.cells import Cells, column_name
from ppcnet.errors import InputError
from ppcnet.experiment.schema import Fitting
from ppcnet.runtime import limits

A_PERSON = re.compile(r"(subj|sub|participant|ppt?|observer|person|vp)(ect)?(_?(id|nr|no|name))?")
NEITHER = re.compile(
    r"(.*[._])?(trial|block|session|run|experiment|date|rt|corr|correct|accuracy|in_paper|notes?|"
    r"label|same|category|target_present|target_array|target_location|this\w+)([._]n[or]?)?"
)
"""Names of columns that are plainly neither the subject nor the noise."""


def named_subject(cells: Cells, known: Collection[str], options: Fitting) -> Cells:
    """A table with no column that could be the subject is one subject, named after its file."""
    if "subject" in cells:
        return cells
    people = [name for name in cells.unused(known) if A_PERSON.fullmatch(name)]
    for name in [*people, *_factors(cells, known, options)]:
        if cells.labels(name).nunique() > 1:
            cells.ask_about(name, "subject")
    if people:
        return cells.assign(f'The subject is taken from "{people[0]}".', subject=cells[people[0]])
    if not cells.name:
        raise InputError(
            f"{cells.source} has no subject column; set fit.columns.subject=sheet if each sheet is "
            "a person, or fit.columns.subject=file if each workbook is"
        )
    note = "A table without a subject column counts as one subject, named after its file."
    return replace(cells.assign(note, subject=cells.name), by_default=True)


def one_noise_level(cells: Cells, known: Collection[str], options: Fitting) -> Cells:
    if cells.has("noise"):
        return cells
    for name in _factors(cells, known, options):
        cells.ask_about(name, "noise")
    return cells.assign("A table without a noise column has one level of noise.")


def counted_set_size(cells: Cells, stem: str, known: Collection[str]) -> Cells:
    """The set size is the number of stimuli in a row."""
    if "set_size" in cells:
        return cells
    cells[f"{stem}_1"]  # says so if it is missing
    columns = [name for _, name in sorted(cells.families[stem].items())]
    values = pd.concat([cells.numbers(name, optional=True) for name in columns], axis=1)
    size = values.notna().sum(axis=1)
    for i, name in enumerate(columns):
        gap = values[name].isna() & (size > i)
        cells.refuse(name, gap | (size == 0), "a number: a row's stimuli come first, with no gap")
    # Items past the set size may have been written as 0, and then only its column can tell.
    least = values.fillna(0).ne(0).iloc[:, ::-1].cummax(axis=1).sum(axis=1).clip(lower=1)
    for name in cells.unused(known):
        other = pd.to_numeric(cells[name], errors="coerce").astype(float)
        if other.between(least, size).all() and (other < size).any():
            cells.ask_about(name, "set_size")
    note = "Without a set_size column, the set size is the number of stimuli."
    return cells.assign(note, set_size=size.astype(str))


def require_distinct_names(tables: list[Cells]) -> None:
    """Two files of one name, in different folders, may be one person or two."""
    seen: dict[str, Cells] = {}
    for cells in tables:
        if cells.by_default and (first := seen.setdefault(cells.name, cells)) is not cells:
            raise InputError(
                f'{first.source} and {cells.source} would both be subject "{cells.name}"; '
                "give them a subject column, or names of their own"
            )


def _factors(cells: Cells, known: Collection[str], options: Fitting) -> list[str]:
    """Unused columns that split the trials into a few groups."""
    in_use = [*known, *map(column_name, [*options.where, *options.separate.values()])]
    most = min(max(len(cells.text) // 10, 2), 16 * limits.FITTED_LEVELS)
    numbered = {
        name for family in cells.families.values() if len(family) > 1 for name in family.values()
    }
    return [
        name
        for name in cells.unused(in_use)
        if name not in numbered
        and not NEITHER.fullmatch(name)
        and 1 < cells.labels(name)[~cells.blank(name)].nunique() <= most
    ]
