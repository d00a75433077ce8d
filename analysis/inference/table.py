"""``fits.csv``: a row for each subject and model."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ppcnet.analysis.data.writing import FORMULA_MARKS
from ppcnet.errors import InputError
from ppcnet.parameters import Values
from ppcnet.runtime import formats

TEXT = (
    "subject",
    "model",
    "experiments",
    "at_bound",
    "not_identified",
    "simulated",
    "posterior_file",
)


class Record(NamedTuple):
    """What is kept of a fit as it ends.

    Attributes:
        by_trial: The log likelihood of each trial that was used, in their order.
        draws: From the posterior, evenly weighted, by the name of each free parameter.
    """

    values: Values
    row: dict[str, Any]
    by_trial: Sequence[float] = ()
    draws: dict[str, list[float]] | None = None


def fits_table(records: Sequence[Record]) -> pd.DataFrame:
    """The fixed columns, the parameters, and the diagnostics."""
    table = pd.DataFrame([record.row for record in records])
    first = list(table.columns[: table.columns.get_loc("converged") + 1])
    first += dict.fromkeys(name for record in records for name in record.values)
    return table[first + list(table.columns.drop(first))].assign(format_version=formats.FITS)


def load_fits(path: str | PathLike[str]) -> pd.DataFrame:
    """The table of a fit folder or a ``fits.csv``, with names as the text that they were.

    Examples:
        >>> ppcnet.load_fits("runs/fit")["model"].tolist()
        ['optimal']
    """
    file = Path(path) / "fits.csv" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    try:
        table = pd.read_csv(
            file, dtype=dict.fromkeys(TEXT, str), keep_default_na=False, na_values=""
        )
        version = table["format_version"].max()
    except (ValueError, KeyError, TypeError):
        version = None
    formats.require_readable(file, version, formats.FITS)
    return table.assign(
        **{key: table[key].fillna("").map(_unquoted) for key in TEXT if key in table}
    )


def _unquoted(cell: str) -> str:
    return cell.removeprefix("'") if cell[1:].startswith(FORMULA_MARKS) else cell
