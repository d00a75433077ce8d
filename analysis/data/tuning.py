"""A table of measured tuning curves: a stimulus in each row, and a column for each neuron."""

from pathlib import Path

import pandas as pd

from ppcnet.analysis.data.reading import read_file
from ppcnet.errors import InputError
from ppcnet.runtime import limits

FEWEST_STIMULI = 6


def read_tuning(path: Path) -> pd.DataFrame:
    """By rising stimulus, with the neurons numbered in the order of their columns."""
    try:
        (cells,) = read_file(path, ["stimulus"])
    except InputError as error:  # whose advice may be for a table of trials
        cause, _, advice = str(error).rpartition("; ")
        if "fit." not in advice:
            raise
        raise InputError(
            f'{cause}; tuning needs one table, whose first column is "stimulus"'
        ) from None
    stimulus, columns = cells.numbers("stimulus"), list(cells.text)
    names = columns[columns.index("stimulus") + 1 :]
    if before := [name for name in columns[: columns.index("stimulus")] if name]:
        raise InputError(f'{path}: "{before[0]}" stands before stimulus, which must come first')
    if len(names) < 2:
        raise InputError(f"{path} needs a column for each neuron after stimulus, and two at least")
    limits.require_at_most(limits.NEURONS, len(names), f"neurons in {path}")
    cells.refuse("stimulus", stimulus.duplicated(), "each stimulus once, with its mean counts")
    if len(stimulus) < FEWEST_STIMULI:
        last = f"{path}, {cells.unit} {stimulus.index[-1]}"
        raise InputError(f"{last}: only {len(stimulus)} stimuli; tuning needs {FEWEST_STIMULI}")
    table = {"stimulus": stimulus}
    for i, name in enumerate(names, 1):
        table[f"neuron_{i}"] = rates = cells.numbers(name)
        cells.refuse(name, rates < 0, "a mean count, which is not negative")
    return pd.DataFrame(table).sort_values("stimulus")
