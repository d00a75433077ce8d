"""The text files of Luu & Stocker 2018 (eLife 7:e33334; data under the MIT licence)."""

import re

import pandas as pd

from ppcnet.analysis.data.cells import Cells
from ppcnet.errors import InputError

TITLE = re.compile(r"(?im)^[ \t]*Experiment: *0*(\d+), *Subject: *(\S+)\s*$")
COLUMNS = ("stimulus", "noise", "boundary", "choice", "estimate", "trial", "category")
MOTOR_NOISE = {
    ("1",): 2.6327,
    ("2",): 1.8431,
    ("3",): 2.9146,
    ("4",): 5.4045,
    ("5",): 5.8917,
    ("6",): 2.935,
    ("7",): 2.9916,
    ("8",): 2.5348,
    ("9",): 2.0456,
    ("1", "2", "3", "4", "5"): 3.5999,
    ("1", "6", "7", "8", "9"): 2.4973,
}
"""Degrees, from the authors' control experiment: each subject, and their two combined subjects."""


def parse(lines: list[tuple[int, list[str]]], source: str) -> Cells:
    """The files give the estimate on an absolute scale that turns the other way.

    In Experiment 3 the fourth column says whether the colour of the cue was recalled, and the
    seventh is the category. Experiments 2 and 3 form one group, to be fitted together.
    """
    rows, heading = {}, None
    for number, cells in lines:
        if title := TITLE.match(" ".join(cells)):
            heading = title.groups()
        else:
            if heading is None:
                raise InputError(f'{source}, line {number}: expected "Experiment: 1, Subject: 1"')
            width = 7 if heading[0] == "3" else 6
            if len(cells) != width:
                raise InputError(f"{source}, line {number}: {len(cells)} values; expected {width}")
            rows[number] = [*heading, *cells, *[""] * (7 - width)]
    if not rows:
        raise InputError(f"{source} has no trials")
    table = pd.DataFrame(list(rows.values()), list(rows), ["experiment", "subject", *COLUMNS])
    raw, given = Cells.of(table, source), table["experiment"] == "3"
    angles = {name: raw.numbers(name, name == "estimate") for name in ("boundary", "estimate")}
    for name, degrees in angles.items():  # or a code such as 999 would wrap into a likely value
        raw.refuse(name, degrees.abs() > 360, "degrees within a turn")
    turned = angles["boundary"] - angles["estimate"]
    table = table.assign(
        estimate=(turned + 90) % 180 - 90,
        choice=table["category"].where(given, table["choice"]),
        category_given=given.astype(int),
        cue_missed=(raw.labels("choice") == "0").astype(int).where(given),
        fit_group=table["experiment"].replace({"2": "2+3", "3": "2+3"}),
    )
    return Cells.of(table.drop(columns=["boundary", "category"]), source)
