"""The displays in a table of trials: set sizes, stimuli and reliabilities."""

import re

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppcnet import limits
from ppcnet.analysis.data.cells import Cells, ordered
from ppcnet.errors import InputError
from ppcnet.spaces import LINE
from ppcnet.tasks import Change, DecisionTask

COLUMNS = ("set_size", "stimulus_1", "first_1", "second_1", "delta_1", "response")
ANY_LEVEL = ""
"""The reliability of every item in a table that gives none."""


def parse(task: DecisionTask, cells: Cells) -> pd.DataFrame:
    """``set_size``, then for each item its stimulus in each display and its reliability's label.

    ``answer`` is the index of the true answer, if the table has that column as ``simulate`` does.
    """
    names = task.display_names
    by_change = isinstance(task, Change) and "delta_1" in cells and "first_1" not in cells
    if by_change and task.space is LINE:
        raise InputError(f"{cells.source}: on the line, a change task needs first_i and second_i")
    size = cells.numbers("set_size")
    impossible = (size < 1) | (size % 1 != 0) | (size > limits.ITEMS)
    cells.refuse("set_size", impossible, f"a number of items, from 1 to {limits.ITEMS}")
    sources = ["delta"] if by_change else names
    columns = {"set_size": size.astype(int)}
    present = [
        int(m[1]) for name in cells.text if (m := re.fullmatch(rf"{sources[0]}_(\d+)", name))
    ]
    graded = _has_reliability(cells)
    for i in range(1, max([int(size.max()), *present]) + 1):
        shown = size >= i
        for name in sources:
            values = cells.numbers(f"{name}_{i}", optional=True)
            cells.refuse(f"{name}_{i}", shown & values.isna(), "a number, as set_size says")
            cells.refuse(f"{name}_{i}", ~shown & (values.fillna(0) != 0), "none past set_size")
            columns[f"{'second' if by_change else name}_{i}"] = values.where(shown)
        if by_change:  # on the circle only the difference matters
            columns[f"first_{i}"] = 0 * columns[f"second_{i}"]
        if graded:
            level = f"reliability_{i}" if "reliability_1" in cells else "reliability"
            cells.refuse(level, shown & cells.blank(level), "a level, as set_size says")
            columns[f"reliability_{i}"] = cells.labels(level).where(shown)
        else:
            columns[f"reliability_{i}"] = pd.Series(ANY_LEVEL, size.index).where(shown)
    truth, codes = task.answer
    if truth in cells:
        codes = tuple(range(1, size.astype(int).max() + 1)) if task.asks_location else codes
        answer = cells.labels(truth).map({str(code): i for i, code in enumerate(codes)})
        columns |= {"answer": answer} if answer.notna().all() else {}
    return pd.DataFrame(columns)


def _has_reliability(cells: Cells) -> bool:
    """Under another name it would be left out, and a fit would take all items for alike."""
    if cells.has("reliability"):
        return True
    for stem in sorted(cells.stems - {"stimulus", "first", "second", "delta"}):
        column = f"{stem}_1" if f"{stem}_1" in cells else stem
        suspect = column in cells and (column != stem or stem in ("contrast", "coherence", "noise"))
        if suspect and 1 < cells.labels(column).nunique() <= limits.FITTED_LEVELS:
            cells.ask_about(stem, "reliability")
    return False


def stimuli_and_mask(task: DecisionTask, trials: pd.DataFrame) -> tuple[Tensor, Tensor]:
    """The parsed stimuli in the layout of ``Trials``, with 0 for padding."""
    views = [per_item(trials, name).fillna(0).to_numpy(float) for name in task.display_names]
    stimuli = task.space.wrap(torch.from_numpy(np.stack(views, -1)).squeeze(-1))
    sizes = torch.tensor(trials["set_size"].to_numpy())
    return stimuli, torch.arange(stimuli.shape[1]) < sizes[:, None]


def per_item(trials: pd.DataFrame, name: str) -> pd.DataFrame:
    return trials[[f"{name}_{i}" for i in range(1, trials["set_size"].max() + 1)]]


def levels(trials: pd.DataFrame) -> tuple[list[str], Tensor]:
    """The labels of reliability in order, and each item's index among them."""
    labels = per_item(trials, "reliability").astype(object)
    names = ordered(labels.stack().dropna())
    index = pd.Index(names).get_indexer(labels.to_numpy().ravel()).reshape(labels.shape)
    return names, torch.from_numpy(index).clamp_min(0)
