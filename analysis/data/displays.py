"""The displays in a table of trials: set sizes, stimuli and reliabilities."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppcnet.analysis.data import completion
from ppcnet.analysis.data.cells import Cells, families, ordered
from ppcnet.errors import InputError
from ppcnet.runtime import limits
from ppcnet.spaces import LINE
from ppcnet.tasks import DecisionTask
from ppcnet.tasks.display import Displays, DisplayTask

PER_ITEM = ("stimulus", "first", "second", "delta")
COLUMNS = ("set_size", *(f"{name}_1" for name in PER_ITEM), "response")
ANY_LEVEL = ""
"""The reliability of every item in a table that gives none."""


def optional_columns(task: DecisionTask) -> tuple[str, ...]:
    return "reliability", task.answer[0]


def complete(task: DecisionTask, cells: Cells) -> Cells:
    """With a column for each item, and with the set size."""
    for stem in (*PER_ITEM, "reliability"):
        cells = cells.one_column_an_item(stem)
    known = ["subject", *COLUMNS, *optional_columns(task)]
    return completion.counted_set_size(cells, _sources(task, cells)[0], known)


def parse(task: DecisionTask, cells: Cells) -> pd.DataFrame:
    """``set_size``, then for each item its stimulus in each display and its reliability's label.

    ``answer`` is the index of the true answer, if the table has that column as ``simulate`` does.
    """
    sources = _sources(task, cells)
    by_change = sources == ["delta"]
    if by_change and task.space is LINE:
        raise InputError(f"{cells.source}: on the line, a change task needs first_i and second_i")
    size = cells.numbers("set_size")
    impossible = (size < 1) | (size % 1 != 0) | (size > limits.ITEMS)
    cells.refuse("set_size", impossible, f"a number of items, from 1 to {limits.ITEMS}")
    columns = {"set_size": size.astype(int)}
    present = [number for name in sources for number in cells.families.get(name, ())]
    _require_no_unused_family(cells, [*sources, "reliability"], int(size.max()))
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


def _sources(task: DecisionTask, cells: Cells) -> list[str]:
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
    if not stems or not any(f"{name}_1" in cells for name in used[:-1]):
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


def as_displays(task: DisplayTask, trials: pd.DataFrame) -> Displays:
    """Parsed trials as tensors, with 0 for padding and for an answer that is not given."""
    views = [per_item(trials, name).fillna(0).to_numpy(float) for name in task.display_names]
    stimuli = task.space.wrap(torch.from_numpy(np.stack(views, -1)).squeeze(-1))
    sizes = torch.tensor(trials["set_size"].to_numpy())
    label = torch.tensor(trials["answer"].to_numpy(int)) if has_answers(trials) else 0 * sizes
    return Displays(
        stimuli, label, levels(trials)[1], torch.arange(stimuli.shape[1]) < sizes[:, None]
    )


def per_item(trials: pd.DataFrame, name: str) -> pd.DataFrame:
    return trials[[f"{name}_{i}" for i in range(1, trials["set_size"].max() + 1)]]


def levels(trials: pd.DataFrame) -> tuple[list[str], Tensor]:
    """The labels of reliability in order, and each item's index among them."""
    labels = per_item(trials, "reliability").astype(object)
    names = ordered(labels.stack().dropna())
    index = pd.Index(names).get_indexer(labels.to_numpy().ravel()).reshape(labels.shape)
    return names, torch.from_numpy(index).clamp_min(0)
