"""The values in the sheets of a workbook, never its formulas."""

import re
import warnings
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pandas as pd

from ppcnet.errors import InputError
from ppcnet.runtime import limits

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each sheet, from its first."""
    try:
        if is_zipfile(path):
            _require_small(path)
        with warnings.catch_warnings(action="ignore"):  # between pandas and its engine
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
    except InputError:
        raise
    except Exception as error:  # the zip and XML readers fail in many ways
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    return {name: sheet.fillna("").to_numpy().tolist() for name, sheet in sheets.items()}


def _require_small(path: Path) -> None:
    """A sheet is read as a full rectangle, so one cell far out could fill the memory."""
    with ZipFile(path) as archive:
        limits.require_table_bytes(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            columns, rows = set(), 0
            for cell in FILLED_CELL.finditer(archive.read(name)):
                columns.add(cell[1])
                rows = max(rows, int(cell[2]))
            limits.require_table_cells(path, rows * max(map(_column_number, columns), default=0))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
