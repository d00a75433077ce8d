"""The same trials in two tables, however each was saved, sorted or cut."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations, product

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pandas.util import hash_array, hash_pandas_object

from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.data.trials import FEWEST_TRIALS
from ppcnet.errors import InputError

RUN = 20
"""Where displays repeat, a trial is known by the run of so many displays that it begins."""
ENOUGH = 60
"""Someone shown the same displays again would not answer so many of them in the same way."""
DECIMALS = 3


class _Block:
    """One subject's trials in one table, as a hash of each display and of each answer."""

    def __init__(
        self,
        cells: Cells,
        name: str,
        lines: np.ndarray,
        trials: pd.DataFrame,
        answers: Sequence[str],
    ) -> None:
        self.cells, self.name, self.lines = cells, name, lines
        shown = trials.filter(regex=r"^(stimulus|first|second)(_\d+)?$")
        self.displays, self.answers = _row_hashes(shown), _row_hashes(trials[list(answers)])

    @cached_property
    def known_trials(self) -> list[pd.Series]:
        """The answers, by their display alone and by the run of displays, where that is unique."""
        keys = [self.displays]
        if len(self.displays) >= RUN:
            order = np.random.default_rng(0).integers(2**63, size=RUN, dtype=np.uint64)
            keys.append(sliding_window_view(self.displays, RUN) @ order)
        indexed = (pd.Series(self.answers[: len(key)], key) for key in keys)
        return [answers[~answers.index.duplicated(keep=False)] for answers in indexed]

    @cached_property
    def whole_rows(self) -> list[pd.Series]:
        """How often each trial occurs: as it was parsed, and with all its other columns too."""
        text = self.cells.text.iloc[self.lines].drop(columns="subject")
        as_written = hash_pandas_object(text.sort_index(axis=1), index=False)
        return [pd.Series(self.displays + self.answers).value_counts(), as_written.value_counts()]

    def lies_within(self, other: "_Block") -> bool:
        """Whether every trial is also one of the other's, though many ought to be new.

        A fresh trial is new as often as the other's trials are the only one of their kind.
        """
        return any(
            own.sum() * (theirs == 1).sum() / theirs.sum() >= ENOUGH
            and own.index.isin(theirs.index).all()
            for own, theirs in zip(self.whole_rows, other.whole_rows, strict=True)
        )

    def overlaps(self, other: "_Block") -> bool:
        if self.lies_within(other) or other.lies_within(self):
            return True
        for own, theirs in zip(self.known_trials, other.known_trials, strict=False):
            shared = own.index.intersection(theirs.index)
            if len(shared) >= ENOUGH and (own[shared] == theirs[shared]).all():
                return True
        return False


def require_no_doubles(
    tables: list[Cells], parsed: list[pd.DataFrame], answers: Sequence[str]
) -> None:
    if len(tables) < 2:
        return
    blocks = [
        _Block(cells, str(name), lines, trials.iloc[lines], answers)
        for cells, trials in zip(tables, parsed, strict=True)
        for name, lines in trials.groupby("subject", sort=False).indices.items()
        if len(lines) >= FEWEST_TRIALS
    ]
    for first, second in _doubles(blocks):
        raise InputError(
            f"{first.cells.source} (subject {first.name}) and {second.cells.source} (subject "
            f"{second.name}) hold the same trials, so these are given twice; leave one out"
        )


def _doubles(blocks: list[_Block]) -> Iterator[tuple[_Block, _Block]]:
    by_content: dict[bytes, _Block] = {}
    by_name: dict[str, list[_Block]] = {}
    for block in blocks:
        twin = by_content.setdefault(block.displays.tobytes() + block.answers.tobytes(), block)
        if twin.cells is not block.cells and (
            twin.name == block.name or len(block.answers) >= ENOUGH
        ):
            yield twin, block
        by_name.setdefault(block.name, []).append(block)
    # A name that was taken from a file says nothing of whose trials they are.
    unnamed = [block for block in blocks if block.cells.by_default]
    named = [block for block in blocks if not block.cells.by_default]
    pairs = chain(
        *(combinations(group, 2) for group in [*by_name.values(), unnamed]), product(named, unnamed)
    )
    yield from ((first, second) for first, second in pairs if first.overlaps(second))


def _row_hashes(table: pd.DataFrame) -> np.ndarray:
    """A sum over the filled cells, so that the empty columns of a wider table change nothing."""
    values = table.to_numpy(float).round(DECIMALS) + 0.0
    cells = hash_array(values.ravel()).reshape(values.shape)
    cells = hash_array((cells + hash_array(table.columns.to_numpy(object))).ravel())
    return np.asarray(cells.reshape(values.shape).sum(1, where=~np.isnan(values)))
