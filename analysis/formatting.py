"""Scores as people read them, in the terminal and in the report."""

import math
from typing import NamedTuple

import pandas as pd


class Heading(NamedTuple):
    title: str
    unit: str
    brief: bool = True
    """Whether the terminal's short table has it."""


HEADINGS = {
    "information_loss": Heading("information loss", "%"),
    "accuracy": Heading("accuracy", "%"),
    "agreement": Heading("agreement with network", "%"),
    "auc": Heading("area under ROC", "", brief=False),
    "calibration_error": Heading("calibration error", "%", brief=False),
    "choice_information_loss": Heading("choice: information loss", "%", brief=False),
    "rms_from_network": Heading("estimate: RMS from network", "°"),
    "rms_from_stimulus": Heading("estimate: RMS from stimulus", "°", brief=False),
    "excess_error": Heading("RMS error over optimal", "%"),
    "inconsistent": Heading("estimates against choice", "%"),
    "choice_accuracy": Heading("choice: accuracy", "%", brief=False),
    "choice_agreement": Heading("choice: agreement with network", "%", brief=False),
    "choice_auc": Heading("choice: area under ROC", "", brief=False),
    "choice_calibration_error": Heading("choice: calibration error", "%", brief=False),
}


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


def readable(scores: pd.DataFrame, brief: bool = False) -> pd.DataFrame:
    """A table of scores as text, under headings in words."""
    columns = {
        heading.title: [
            with_error(value, se, heading.unit)
            for value, se in zip(scores[key], scores[f"{key}_se"], strict=True)
        ]
        for key, heading in HEADINGS.items()
        if key in scores and (heading.brief or not brief)
    }
    return pd.DataFrame(columns, index=scores.index)


def cell(value: object) -> str:
    if isinstance(value, float):
        return (
            "" if pd.isna(value) else f"{value:.1f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
        )
    return str(value)
