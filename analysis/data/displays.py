"""The displays in a table of trials: set sizes, stimuli and reliabilities."""

from collections.abc import Mapping
from contextlib import suppress
from typing import cast

import numpy as np
import pandas as pd
import torch
from scipy.special import comb
from torch import Tensor

from ppcnet.analysis.data import completion
from ppcnet.analysis.data.cells import Cells, families, ordered, stem_of
from ppcnet.errors import InputError
from ppcnet.responses import Location
from ppcnet.responses.base import numbered
from ppcnet.runtime import limits
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Displays

PER_ITEM = ("stimulus", "first", "second", "delta")
COLUMNS = ("set_size", *(f"{name}_1" for name in PER_ITEM))
ANSWERS = ("response", "estimate", "probe")
Codes = Mapping[str, str | None]
ANY_LEVEL = ""
"""The reliability of every item in a table that gives none."""


def optional_columns(task: DisplayTask) -> tuple[str, ...]:
    return "reliability", "probe", task.answer[0]


def complete(task: DisplayTask, cells: Cells) -> Cells:
    """With a column for each item, and with the set size."""
    for stem in (*PER_ITEM, "reliability"):
        cells = cells.one_column_an_item(stem)
    known = ["subject", *COLUMNS, *ANSWERS, *optional_columns(task)]
    if task.tests_only_probes and _sources(task, cells) == ["delta"]:
        cells["set_size"]  # the changes of the tested items cannot give it
    return completion.counted_set_size(cells, _sources(task, cells)[0], known)


def parse(task: DisplayTask, cells: Cells) -> pd.DataFrame:
    """``set_size``, then for each item its stimulus in each display and its reliability's label.

    ``probed_i`` says whether it is asked about, if the task has probes. ``answer`` is the true
    value or the index of the true alternative, if the table has that column as ``simulate`` does.
    """
    sources = _sources(task, cells)
    by_change = sources == ["delta"]
    if by_change and task.space.is_line:
        raise InputError(f"{cells.source}: on the line, a change task needs first_i and second_i")
    size = cells.numbers("set_size")
    impossible = (size < 1) | (size % 1 != 0) | (size > limits.ITEMS)
    cells.refuse("set_size", impossible, f"a number of items, from 1 to {limits.ITEMS}")
    columns = {"set_size": size.astype(int)}
    present = [number for name in sources for number in cells.families.get(name, ())]
    _require_no_unused_family(
        cells, [*sources, *ANSWERS, task.answer[0], "reliability"], int(size.max())
    )
    graded = _has_reliability(cells)
    for i in range(1, max([int(size.max()), *present]) + 1):
        shown = size >= i
        for name in sources:
            values = cells.numbers(f"{name}_{i}", optional=True)
            if name not in ("second", "delta") or not task.layout.of_changes:
                cells.refuse(f"{name}_{i}", shown & values.isna(), "a number, as set_size says")
            elif not task.probes:
                expected = "a number; for a test display with fewer items, set task.probes"
                cells.refuse(f"{name}_{i}", shown & values.isna(), expected)
            cells.refuse(f"{name}_{i}", ~shown & (values.fillna(0) != 0), "none past set_size")
            columns[f"{'second' if by_change else name}_{i}"] = values.where(shown)
        if by_change:  # on the circle only the difference matters
            columns[f"first_{i}"] = (0 * size).where(shown)
        if graded:
            level = f"reliability_{i}" if "reliability_1" in cells else "reliability"
            cells.refuse(level, shown & cells.blank(level), "a level, as set_size says")
            columns[f"reliability_{i}"] = cells.labels(level).where(shown)
        else:
            columns[f"reliability_{i}"] = pd.Series(ANY_LEVEL, size.index).where(shown)
    if task.probes:
        probed = _probed(task, cells, columns)
        columns |= {f"probed_{i + 1}": probed[:, i] for i in range(probed.shape[1])}
    elif "probe" in cells.stems:
        raise InputError(
            f"{cells.source} has a probe column; set task.probes to the number of probed items, "
            "or fit.ignore=probe"
        )
    with suppress(InputError):  # a column of that name may well mean something else
        columns |= _answers(task, cells, size)
    return pd.DataFrame(columns)


def locations(
    cells: Cells, stem: str, count: int, size: pd.Series, codes: Codes | None = None
) -> pd.DataFrame:
    """Columns of different locations, counted from 0; NaN where all of them are empty."""
    places = {str(i + 1): i for i in range(int(size.max()))}
    cells = cells.one_column_an_item(stem) if count > 1 else cells
    if f"{stem}_{count + 1}" in cells and (count > 1 or stem not in cells):
        raise InputError(f"{cells.source} has {stem}_{count + 1}, but the task has only {count}")
    found = pd.DataFrame(index=size.index)
    for name in numbered(stem, count):
        place = cells.responses(name, places, codes) if codes else cells.numbers(name, True) - 1
        possible = (place % 1 == 0) & (place >= 0) & (place < size)
        cells.refuse(name, place.notna() & ~possible, "a location from 1 to set_size")
        cells.refuse(name, found.eq(place, axis=0).any(axis=1), "another location than before")
        found[name] = place
    for name in found:
        cells.refuse(name, found[name].isna() & found.notna().any(axis=1), f"{count} locations")
    return found


def chosen_locations(
    task: DisplayTask, cells: Cells, stem: str, size: pd.Series, codes: Codes | None = None
) -> pd.Series:
    """The number of each trial's set of locations, as ``Location`` counts them."""
    count = cast(Location, task.response).count
    places = np.sort(locations(cells, stem, count, size, codes).to_numpy(float))
    index = comb(places, np.arange(1, count + 1)).sum(1).round()
    return pd.Series(index, size.index).mask(np.isnan(places[:, 0]))


def _answers(task: DisplayTask, cells: Cells, size: pd.Series) -> dict[str, pd.Series]:
    truth, codes = task.answer
    if task.asks_location:
        answer = chosen_locations(task, cells, truth, size)
    elif codes:
        answer = cells.codes(truth, {str(code): i for i, code in enumerate(codes)})
    else:
        answer = cells.numbers(truth)
    return {"answer": answer} if answer.notna().all() else {}


def _probed(task: DisplayTask, cells: Cells, columns: dict[str, pd.Series]) -> np.ndarray:
    size = columns["set_size"]
    if not task.tests_only_probes:
        places = locations(cells, "probe", task.probes, size)
        cells.refuse(places.columns[0], places.isna().any(axis=1), "a location")
        return np.asarray((places.to_numpy()[..., None] == np.arange(size.max())).any(1))
    tested = np.stack([columns[f"second_{i + 1}"].notna() for i in range(size.max())], 1)
    expected = f"a display with exactly {task.probes} of its items tested, as task.probes says"
    cells.refuse("set_size", pd.Series(tested.sum(1) != task.probes), expected)
    return tested


def _sources(task: DisplayTask, cells: Cells) -> list[str]:
    """The stems of the columns that hold the stimuli."""
    by_change = task.layout.of_changes and "delta_1" in cells and "first_1" not in cells
    return ["delta"] if by_change else task.display_names


def _require_no_unused_family(cells: Cells, used: list[str], items: int) -> None:
    """Whatever differs between the items could matter, and a fit would take them for alike."""
    left = set(cells.unused(used))
    stems = [
        stem
        for stem, family in families(cells.header).items()
        if 1 in family and len(family) >= items and left & set(family.values())
    ]
    stems += [name for name in cells.text if name in left and _lists_items(cells, name)]
    if not stems or not any(f"{name}_1" in cells for name in PER_ITEM):
        return  # the lack of stimuli is the better message
    question = f'is "{stems[0]}" the reliability? If so, set fit.columns.reliability={stems[0]}'
    if "reliability" in cells.stems:
        question = f'does "{stems[0]}" matter? If so, select rows with fit.where'
    raise InputError(
        f"{cells.source} has a value for each item that the fit would not use: {question}; "
        f"if not, fit.ignore={','.join(stems)}"
    )


def _lists_items(cells: Cells, column: str) -> bool:
    """Whether a column holds lists that are as long as each trial's set size."""
    if not cells.holds_lists(column):
        return False
    lengths = cells[column].str.count(r"[^\s,;\[\]()]+") - cells[column].str.startswith("c(")
    return bool((lengths >= cells.numbers("set_size")).mean() > 0.9)


def _has_reliability(cells: Cells) -> bool:
    """Under another name it would be left out, and a fit would take all trials for alike."""
    if cells.has("reliability"):
        return True
    for name in ("contrast", "coherence", "noise"):
        if name in cells and cells.labels(name).nunique() > 1:
            cells.ask_about(name, "reliability")
    return False


def has_answers(trials: pd.DataFrame) -> bool:
    return "answer" in trials and bool(trials["answer"].notna().all())


def without_unknown(task: DisplayTask, trials: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A table simulated on some trials has true answers only if they did."""
    unknown = [name for name in table if stem_of(name) == task.answer[0]]
    return table if has_answers(trials) else table.drop(columns=unknown)


def as_displays(task: DisplayTask, trials: pd.DataFrame) -> Displays:
    """Parsed trials as tensors, with 0 for padding and for an answer that is not given."""
    views = [per_item(trials, name).fillna(0).to_numpy(float) for name in task.display_names]
    stimuli = task.space.wrap(torch.from_numpy(np.stack(views, -1)).squeeze(-1))
    sizes = torch.tensor(trials["set_size"].to_numpy())
    label = trials["answer"] if has_answers(trials) else 0 * trials["set_size"]
    mask = probed = torch.arange(stimuli.shape[1]) < sizes[:, None]
    if task.probes:
        probed = torch.tensor(per_item(trials, "probed").eq(True).to_numpy(bool))
    kind = int if task.answer[1] else float
    return Displays(stimuli, torch.tensor(label.to_numpy(kind)), levels(trials)[1], mask, probed)


def per_item(trials: pd.DataFrame, name: str) -> pd.DataFrame:
    return trials[[f"{name}_{i}" for i in range(1, trials["set_size"].max() + 1)]]


def levels(trials: pd.DataFrame) -> tuple[list[str], Tensor]:
    """The labels of reliability in order, and each item's index among them."""
    labels = per_item(trials, "reliability").astype(object)
    names = ordered(labels.stack().dropna())
    index = pd.Index(names).get_indexer(labels.to_numpy().ravel()).reshape(labels.shape)
    return names, torch.from_numpy(index).clamp_min(0)
