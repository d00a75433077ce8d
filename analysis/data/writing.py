"""Writing tables."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype
from pyarrow import csv

from ppcnet.runtime.files import replacing, write_atomically

FORMULA_MARKS = tuple("=+-@\t\r")
NUMBER = re.compile(r"-\d*[.,]?\d+(e[-+]?\d+)?")


def write_new_csv(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    """Write frames one after the other, holding only one at a time."""
    with replacing(path, new=True) as file:
        for i, chunk in enumerate(chunks):
            options = csv.WriteOptions(include_header=i == 0, quoting_header="none")
            csv.write_csv(pa.Table.from_pandas(chunk, preserve_index=False), file, options)


def write_table(path: Path, table: pd.DataFrame) -> None:
    """As CSV, with an apostrophe ahead of any text that a spreadsheet would run as a formula."""

    def quoted(cell: object) -> object:
        runs = (
            isinstance(cell, str) and cell.startswith(FORMULA_MARKS) and not NUMBER.fullmatch(cell)
        )
        return f"'{cell}" if runs else cell

    table = table.apply(lambda cells: cells if is_numeric_dtype(cells) else cells.map(quoted))
    write_atomically(path, table.rename(columns=quoted).to_csv(index=False).encode())
