"""From the data that a user names to the subjects that will be fitted."""

from collections.abc import Iterable

import pandas as pd

from ppcnet.analysis.data.cells import Cells, column_name, label, stem_of
from ppcnet.analysis.data.doubles import require_no_doubles
from ppcnet.analysis.data.sources import Data, read_selected
from ppcnet.analysis.data.trials import FEWEST_TRIALS, Subject, TrialTable
from ppcnet.errors import InputError

COMBINED = "combined"


def gather(table: TrialTable, data: Iterable[Data]) -> list[Subject]:
    """Each subject in each group of experiments, and then the group's combined subject."""
    read = read_selected(data, table.columns, ("subject", *table.optional), table.options)
    tables = [table.complete(cells) for cells in read]
    notes = tuple(dict.fromkeys(note for cells in tables for note in cells.notes))
    parsed = [_parse(table, cells) for cells in tables]
    trials = pd.concat(parsed, ignore_index=True)
    _require_distinct(list(trials["subject"].unique()), table.pools_subjects)
    require_no_doubles(tables, parsed, table.answers)
    as_given = pd.concat([_named_apart(cells.own) for cells in tables], ignore_index=True)
    subjects = []
    for group, rows in trials.groupby("group", sort=False):
        shown = str(group) if trials["group"].nunique() > 1 else ""
        members = [
            Subject(str(n), shown, own, notes=notes, own=as_given.loc[own.index])
            for n, own in rows.groupby("subject", sort=False)
        ]
        for member in members:
            _require_sense(table, member)
        subjects += members
        if table.pools_subjects and len(members) > 1:
            subjects.append(Subject(COMBINED, shown, rows, pooled=True))
    return subjects


def _named_apart(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that a fit does not read may share a name, or have none."""
    names = table.columns.astype(str).str.strip().to_series()
    earlier = names.groupby(level=0).cumcount()
    return table.set_axis(names.where(earlier == 0, names + "." + earlier.astype(str)), axis=1)


def _parse(table: TrialTable, cells: Cells) -> pd.DataFrame:
    options = table.options
    cells.refuse("subject", cells["subject"] == "", "a name")
    parts = {
        f"by {column}": cells.levels(column_name(column)) for column in options.separate.values()
    }
    names = cells["subject"].str.normalize("NFC")  # macOS spells an accent as a letter of its own
    about = {"subject": names, "group": _groups(cells, options.groups), **parts}
    return table.parse(cells).assign(**about)


def _groups(cells: Cells, groups: tuple[str, ...] | None) -> pd.Series | str:
    if groups is None:
        return cells["fit_group"] if "fit_group" in cells else "all"
    of_experiment = {label(part.strip()): group for group in groups for part in group.split("+")}
    named = cells.levels("experiment").map(of_experiment)
    cells.refuse("experiment", named.isna(), f"one that is in fit.groups, {', '.join(groups)}")
    return named


def _require_distinct(names: list[str], pooled: bool) -> None:
    if pooled and COMBINED in names and len(names) > 1:
        raise InputError(
            f'a subject is named "{COMBINED}", as all subjects together are; rename it'
        )
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.casefold(), name) != name:
            raise InputError(
                f'subjects "{seen[name.casefold()]}" and "{name}" differ only in letter case; '
                "spell them alike, or name them apart"
            )


def _require_sense(table: TrialTable, subject: Subject) -> None:
    fault = _unlabelled_levels(subject.trials) or table.fault(subject.trials)
    if fault is None and len(subject.used) < FEWEST_TRIALS:
        fault = f"only {len(subject.used)} trials can be used, and a fit needs {FEWEST_TRIALS}"
    if fault is not None:
        raise InputError(
            f"subject {subject.title}: {fault} (fit.exclude={subject.name} leaves it out)"
        )


def _unlabelled_levels(trials: pd.DataFrame) -> str | None:
    """The trials of a table that lacks the column would get a level of their own."""
    for column in trials.columns.intersection(["noise", "reliability_1"]):
        if 0 < (trials[column] == "").mean() < 1:
            return f"some tables have a {stem_of(column)} column and others do not; add it to all"
    return None
