"""Finding the table in a file: its delimiter, its header, and its rows."""

import csv
import warnings
from collections.abc import Collection, Iterable
from contextlib import closing
from io import StringIO
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from ppcnet import limits
from ppcnet.analysis.data import luu2018
from ppcnet.analysis.data.cells import Cells, column_name
from ppcnet.errors import InputError

Rows = list[tuple[int, list[str]]]
"""Each row with its line number."""

HEADER_WITHIN = 100
SPLIT = "save fewer subjects or columns in a file"


def read_file(path: Path, expected: Collection[str]) -> Cells:
    """Read CSV, TSV, xlsx, or the text format of Luu & Stocker.

    Args:
        expected: Column names. The header is the row that holds the most of them.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    _require_size(path, path.stat().st_size)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _table(_sheet(path, expected), expected, str(path))
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8 or as xlsx") from None
    if luu2018.TITLE.search(text):
        return luu2018.parse(_held(_lines(text), path), str(path))
    try:
        delimiter = max(",;\t|", key=lambda d: _header(_rows(text, d), expected)[0])
        return _table(_held(_rows(text, delimiter), path), expected, str(path))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None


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
    held, cells, what = [], 0, f"cells in {path}"
    for line, row in rows:
        cells += len(row) + 1
        limits.require_at_most(limits.TABLE_CELLS, cells, what, SPLIT)
        if any(row):
            held.append((line, row))
    return held


def _require_size(path: Path, size: int) -> None:
    limits.require_at_most(limits.TABLE_BYTES, size, f"bytes in {path}", SPLIT)


def _workbook(path: Path) -> dict[str, Rows]:
    """The values in each sheet, never its formulas."""
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        _require_size(path, sum(member.file_size for member in archive.infolist()))
    sheets = {}
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions
        closing(load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write them wrong
            rows = (["" if v is None else str(v) for v in row] for row in sheet.values)
            sheets[sheet.title] = _held(enumerate(rows, 1), path)
    return sheets


def _sheet(path: Path, expected: Collection[str]) -> Rows:
    try:
        sheets = _workbook(path)
    except InputError:
        raise
    except Exception as error:  # the zip and XML readers fail in many ways
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    scores = {name: _header(rows, expected)[0] for name, rows in sheets.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise InputError(f"{path}: sheets {', '.join(best)} all hold trials; save each on its own")
    rows = sheets[best[0]]
    width = max((len(row) for _, row in rows), default=0)
    limits.require_at_most(limits.TABLE_CELLS, width * len(rows), f"cells in {path}", SPLIT)
    return [(line, row + [""] * (width - len(row))) for line, row in rows]


def _header(rows: Iterable[tuple[int, list[str]]], expected: Collection[str]) -> tuple[int, int]:
    """How many expected names the header has, and its place among the rows."""
    scores = [
        len({column_name(cell) for cell in row} & set(expected))
        for _, row in islice(rows, HEADER_WITHIN)
    ] or [0]
    return max(scores), scores.index(max(scores))


def _table(rows: Rows, expected: Collection[str], source: str) -> Cells:
    found, start = _header(rows, expected)
    if not found:
        raise InputError(
            f"{source}: no header row names any of {', '.join(expected)}; if the columns have "
            "other names, give each as in fit.columns.subject=NAME"
        )
    header = rows[start][1]
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    body = {}
    for line, row in rows[start + 1 :]:
        if row == header or not "".join(row).strip():
            continue
        if len(row) < width or "".join(row[len(header) :]).strip():
            raise InputError(
                f"{source}, line {line}: the header has {width} cells and this row {len(row)}; "
                "look for a note, a cut-off row, or a decimal comma among commas"
            )
        body[line] = row[:width]
    if not body:
        raise InputError(f"{source} has a header but no trials")
    return Cells.of(pd.DataFrame(list(body.values()), list(body), header[:width]), source)
