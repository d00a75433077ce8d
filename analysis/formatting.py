"""Scores as people read them, in the terminal and in the report."""

import math
from collections.abc import Iterable

import pandas as pd

from ppcnet.responses import Score


def with_error(value: float, se: float, unit: str, digits: int | None = None) -> str:
    """A value to the first digit of its standard error. Fractions become percentages.

    >>> with_error(0.71234, 0.0012, "%")
    '71.2 ± 0.1%'
    """
    if math.isnan(value):
        return ""
    if unit == "%":
        value, se = 100 * value, 100 * se
    if not se > 1e-12:
        return f"{round(value, 6 if digits is None else digits) + 0.0:.6g}{unit}"
    digits = max(0, -math.floor(math.log10(se))) if digits is None else digits
    return f"{value:.{digits}f} ± {se:.{digits}f}{unit}"


def readable(table: pd.DataFrame, scores: Iterable[Score], brief: bool = False) -> pd.DataFrame:
    """A table of scores as text, under headings in words."""
    columns = {
        score.title: [
            with_error(value, se, score.unit)
            for value, se in zip(table[score.key], table[f"{score.key}_se"], strict=True)
        ]
        for score in scores
        if score.key in table and score.shown_in in ("terminal", None if brief else "report")
    }
    return pd.DataFrame(columns, index=table.index)


def cell(value: object) -> str:
    if isinstance(value, float):
        return (
            "" if pd.isna(value) else f"{value:.1f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
        )
    return str(value)
