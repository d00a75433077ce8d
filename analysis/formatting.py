"""Scores as people read them, in the terminal and in the report."""

import math
import re
from collections.abc import Iterable

import pandas as pd

from ppcnet.responses import Score


def with_error(value: float, se: float, unit: str, digits: int | None = None) -> str:
    """A value to the first digit of its standard error. Fractions become percentages.

    >>> with_error(0.71234, 0.0012, "%")
    '71.2 ± 0.1%'
    >>> with_error(8.97e-7, 9e-9, "%")
    '(9.0 ± 0.1)e-5%'
    """
    if math.isnan(value):
        return ""
    if unit == "%":
        value, se = 100 * value, 100 * se
    if not se > 1e-12:
        return f"{round(value, 6 if digits is None else digits) + 0.0:.6g}{unit}"
    digits = max(0, -math.floor(math.log10(se))) if digits is None else digits
    if digits > 3 and (largest := max(abs(value), se)) < 0.01:  # too many zeros to count
        power = int(f"{largest:.1e}".partition("e")[2])
        value, se = value / 10**power, se / 10**power
        return f"({value:.1f} ± {max(se, 0.1):.1f})e{power}{unit}"
    return f"{value:.{digits}f} ± {se:.{digits}f}{unit}"


def with_powers_of_ten(text: str) -> str:
    """For a page, where no encoding stands in the way.

    >>> with_powers_of_ten("(9.0 ± 0.1)e-5%")
    '(9.0 ± 0.1) × 10⁻⁵%'
    """
    raised = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
    return re.sub(r"(?<=\d\))e(-\d+)", lambda found: f" × 10{found[1].translate(raised)}", text)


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
