"""Finding the tables in a file: its format, its delimiter, its header, and its rows."""

import bz2
import csv
import gzip
import lzma
import math
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
from charset_normalizer import from_bytes
from pyarrow import parquet

from ppcnet.analysis.data import luu2018, workbooks
from ppcnet.analysis.data.cells import Cells, column_name
from ppcnet.errors import InputError
from ppcnet.runtime import limits
from ppcnet.spec import unknown

Rows = list[tuple[int, list[str]]]
"""Each row with its line number."""

HEADER_WITHIN = 100
PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""Those that Excel writes, strictest first. A table of numbers has too few words to judge by."""


def read_file(
    path: Path, expected: Collection[str], sheets: Sequence[str] | None = None
) -> list[Cells]:
    """Read delimited text, a workbook, Parquet, or the text format of Luu & Stocker.

    Args:
        expected: Column names. The header is the row that holds the most of them.
        sheets: Which sheets of a workbook to read, if it has several tables.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    limits.require_table_bytes(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix == ".mat":
        raise InputError(
            f"{path} is a MATLAB file; put the trials in a table T, a row for each, and export "
            f"it with writetable(T, '{path.stem}.csv')"
        )
    if suffix in workbooks.SUFFIXES:
        return _workbook(path, expected, sheets)
    cells = _parquet(path) if suffix == ".parquet" else _text(path, expected)
    return [replace(cells, name=Path(path.stem).stem if suffix in PACKED else path.stem)]


def _text(path: Path, expected: Collection[str]) -> Cells:
    try:
        with PACKED.get(path.suffix.lower(), open)(path, "rb") as file:
            content = file.read(limits.TABLE_BYTES + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None):  # the disk's fault, and not the file's
            raise
        raise InputError(f"{path} cannot be unpacked: {error}") from None
    limits.require_table_bytes(path, len(content))
    readings = from_bytes(
        content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=""))
    if luu2018.TITLE.search(text):
        return luu2018.parse(_held(_lines(text), path), str(path))
    try:
        delimiter = max(",;\t| ", key=lambda d: _header(_rows(text, d), expected)[0])
        # Among commas, a cell too many may be a decimal comma. R's own files quote their header.
        row_names = delimiter != "," or text.startswith('"')
        return _table(_held(_rows(text, delimiter), path), expected, str(path), row_names)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None


def _parquet(path: Path) -> Cells:
    try:
        about = parquet.read_metadata(path)
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        limits.require_table_bytes(path, sum(group.total_byte_size for group in groups))
        values = sum(g.column(i).num_values for g in groups for i in range(about.num_columns))
        limits.require_table_cells(path, values)
        return Cells.of(pd.read_parquet(path), str(path), "row")
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None


def _workbook(path: Path, expected: Collection[str], asked: Sequence[str] | None) -> list[Cells]:
    read = workbooks.read_sheets(path)
    sheets = {name: _held(enumerate(rows, 1), path) for name, rows in read.items()}
    for name in asked or ():
        if name not in sheets:
            raise InputError(f"fit.sheets: {path}: {unknown('sheet', name, sheets)}")
    tables = [name for name, rows in sheets.items() if _may_hold_trials(rows, expected)]
    if not asked and len(tables) > 1:
        raise InputError(
            f"{path}: several sheets hold a table; name those with trials, as in "
            f"fit.sheets={','.join(tables)}"
        )
    chosen = asked or tables or list(sheets)[:1]
    skipped = [name for name, rows in sheets.items() if rows and not (asked or name in chosen)]
    notes = tuple(f'Sheet "{name}" of {path} holds no table, and was not read.' for name in skipped)
    found = []
    for name in chosen:
        cells = _table(sheets[name], expected, f"{path}, sheet {name}" if asked else str(path))
        if len(chosen) > 1:  # the sheets may be people or days, so both can be named
            origin = {"sheet": name, "file": path.stem}
            cells = cells.assign(
                **{key: value for key, value in origin.items() if key not in cells}
            )
        subject = path.stem if len(chosen) == 1 else ""
        found.append(replace(cells, name=subject, from_workbook=True, notes=notes))
    return found


def _may_hold_trials(rows: Rows, expected: Collection[str]) -> bool:
    wide = sum(len(row) - row.count("") > 1 for _, row in rows)
    return wide > 2 or (len(rows) > 1 and _header(rows, expected)[0] > 0)


def _rows(text: str, delimiter: str) -> Iterable[tuple[int, list[str]]]:
    lines = StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    return ((reader.line_num, row) for row in reader)


def _lines(text: str) -> Iterable[tuple[int, list[str]]]:
    """The words of each line. The authors' files end theirs with two carriage returns."""
    lines = StringIO(text.replace("\r\r\n", "\n"), newline=None)
    return ((i, line.partition("%")[0].split(None, 99)) for i, line in enumerate(lines, 1))


def _held(rows: Iterable[tuple[int, list[str]]], path: Path) -> Rows:
    """Rows are counted as they are read, so that a huge table never fills the memory."""
    held, cells = [], 0
    for line, row in rows:
        cells += len(row) + 1
        limits.require_table_cells(path, cells)
        if any(row):
            held.append((line, row))
    return held


def _header(rows: Iterable[tuple[int, list[str]]], expected: Collection[str]) -> tuple[int, int]:
    """How many expected names the header has, and its place among the rows."""
    scores = [
        len({column_name(cell) for cell in row} & set(expected))
        for _, row in islice(rows, HEADER_WITHIN)
    ] or [0]
    return max(scores), scores.index(max(scores))


def _table(rows: Rows, expected: Collection[str], source: str, row_names: bool = False) -> Cells:
    """The rows below the header.

    Args:
        row_names: Each row may begin with a name that has no header, as R writes them.
    """
    found, start = _header(rows, expected)
    if not found:
        raise InputError(
            f"{source}: no header row names any of {', '.join(expected)}; if the columns have "
            "other names, give each as in fit.columns.subject=NAME"
        )
    header = rows[start][1]
    body = {line: row for line, row in rows[start + 1 :] if row != header and "".join(row).strip()}
    if not body:
        raise InputError(f"{source} has a header but no trials")
    if row_names and _has_row_names(header, list(body.values())):
        header = ["", *header]
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    for line, row in body.items():
        if len(row) < width or "".join(row[len(header) :]).strip():
            raise InputError(
                f"{source}, line {line}: the header has {width} cells and this row {len(row)}; "
                "look for a note, a cut-off row, or a decimal comma among commas"
            )
    cells = [row[:width] for row in body.values()]
    return Cells.of(pd.DataFrame(cells, list(body), header[:width]), source)


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R names a row by its number, and an unnamed last column must not be taken for that."""
    return (
        all(len(row) == len(header) + 1 and row[0].isdecimal() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1] for row in rows)
        and column_name(header[0]) not in ("", "trial")
    )
