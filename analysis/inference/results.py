"""The outcome of fitting: the table of fits, the comparison of models, and the report."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import compress, groupby
from pathlib import Path
from typing import Any

import pandas as pd

from ppcnet.analysis.data.writing import write_table
from ppcnet.analysis.figures import error_fits, estimate_fits, rule_fits
from ppcnet.analysis.figures.canvas import Figure, draw
from ppcnet.analysis.figures.posteriors import corner
from ppcnet.analysis.formatting import cell, with_error
from ppcnet.analysis.inference.fit_folder import (
    POSTERIORS,
    TRIALS,
    posterior_file,
    predictions,
    write_posterior,
    write_trials,
)
from ppcnet.analysis.inference.group import random_effects
from ppcnet.analysis.inference.jobs import Fit
from ppcnet.analysis.inference.table import Record, fits_table
from ppcnet.analysis.report import Section, write_report
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import config
from ppcnet.runtime.files import write_atomically

OUTPUTS = (
    "fits.csv",
    "comparison.csv",
    "predictions.csv",
    TRIALS,
    POSTERIORS,
    "report.html",
    "figures",
    "config.yaml",
)
REJECTED = 0.01
"""A model fails the absolute check if its p value is below this."""
ROUGH = 0.5
"""A standard error past which a marginal likelihood may be off by more than 1."""
CLEAR = 3.0
"""A smaller lead in log marginal likelihood is weak evidence."""
CORNER_PLOTS = 12
CRITERIA = {
    "log_likelihood": "log likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "log_marginal_likelihood": "log marginal likelihood",
    "cv_log_likelihood": "held-out log likelihood",
}
FIGURES: dict[str, Callable[[Any, list[list[Fit]]], Iterator[tuple[str, Figure]]]] = {
    "rules": rule_fits.figures,
    "estimates": error_fits.figures,
    "conditioned": estimate_fits.figures,
}
"""By the family of models."""


class Fits:
    """Every model of every subject.

    Attributes:
        folder: Where the report was written, if it was.

    Examples:
        >>> fits.predictions.groupby("model").size().to_dict()
        {'optimal': 300}
    """

    def __init__(self, experiment: Experiment, fits: list[Fit]) -> None:
        self.config, self.fits = experiment, fits
        self.folder: Path | None = None
        self._criteria = {
            key: name for key, name in CRITERIA.items() if all(key in fit.row for fit in fits)
        }
        self._subjects = [list(own) for _, own in groupby(fits, lambda fit: fit.subject.title)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The contents of ``fits.csv``."""
        table = fits_table([Record(fit.values, fit.row) for fit in self.fits])
        files = [posterior_file(i, fit) for i, fit in enumerate(self.fits, 1)]
        return table.assign(posterior_file=files) if any(files) else table

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The contents of ``predictions.csv``: a row for each trial and model."""
        return pd.concat(
            [predictions(fit) for fit in self.fits if not fit.subject.pooled], ignore_index=True
        )

    @cached_property
    def differences(self) -> pd.DataFrame:
        """For each subject, the first model's criteria less each model's."""
        table = self.table.assign(subject=[fit.subject.title for fit in self.fits])
        scores = table.set_index(["subject", "model"])[list(self._criteria)]
        return scores.groupby("subject").transform("first") - scores

    @cached_property
    def _of_people(self) -> pd.DataFrame:
        own = self.differences.set_axis(self.table.set_index(["subject", "model"]).index)
        own = own[[not fit.subject.pooled for fit in self.fits]]
        return own.groupby(["subject", "model"], sort=False).sum()

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Those differences as mean and SEM over subjects, and how often each model is best.

        ``frequency`` and ``pxp`` take the models as random effects, and ``rejected`` counts the
        subjects whose data fail the absolute check.

        Someone who is fitted in several groups of experiments counts once, with their sum.
        """
        own = self._of_people
        models = own.groupby("model", sort=False)
        winners = own["aic"].groupby("subject").idxmax().str[1].value_counts()
        table = models.mean().join(models.sem().add_suffix("_se"))
        # The differences run the other way from the evidence.
        group = random_effects(-own["log_marginal_likelihood"].unstack(sort=False))
        people = self.table[[not fit.subject.pooled for fit in self.fits]]
        worst = people.groupby(["model", "subject"])["goodness_of_fit_p"].min()
        rejected = (worst < REJECTED).groupby("model").sum()
        return table.assign(
            best_by_aic=winners.reindex(table.index, fill_value=0), **group, rejected=rejected
        )

    @property
    def left_out(self) -> pd.DataFrame:
        """How many trials of each subject were left out, by reason."""
        subjects = [fits[0].subject for fits in self._subjects]
        counts = {
            s.title: s.trials["left_out"].replace("", "used").value_counts() for s in subjects
        }
        return (
            pd.DataFrame(counts).T.fillna(0).astype(int).rename_axis(index="subject", columns=None)
        )

    @property
    def notes(self) -> list[str]:
        """How far to trust the fits, in a few sentences."""
        counts = self.left_out[[not fits[0].subject.pooled for fits in self._subjects]].sum()
        reasons = "; ".join(f"{n:,} for {reason}" for reason, n in counts.drop("used").items())
        notes = [f"{counts['used']:,} trials were used. Left out: {reasons or 'none'}."]
        table, n = self.table, len(self.fits)
        remarks = dict.fromkeys(r for fit in self.fits for r in (*fit.subject.notes, *fit.notes))
        doubts = {
            "The search did not converge": ~table["converged"],
            "Only one start found the best peak": table.get("starts_agreeing", table["n_trials"])
            == 1,
        }
        doubts["The marginal likelihood is rough"] = table["log_marginal_likelihood_se"] > ROUGH
        if "posterior_ok" in table:
            doubts["The posterior cannot be trusted; raise fit.draws"] = table["posterior_ok"].eq(
                False
            )
        for doubt, rows in doubts.items():
            if names := [f"{fit.subject.title} {fit.model}" for fit in compress(self.fits, rows)]:
                notes.append(f"{doubt} for: {', '.join(names)}.")
        if len(notes) == 1:
            agreed = ", and several starts agreed on each" if "starts" in table else ""
            notes.append(f"Every fit converged{agreed}.")
        best = [
            max(fits, key=lambda fit: fit.row["log_marginal_likelihood"]) for fits in self._subjects
        ]
        people = [fit for fit in best if not fit.subject.pooled]
        if failing := [f.subject.title for f in people if f.row["goodness_of_fit_p"] < REJECTED]:
            notes.append(
                f"Even the best model fails the absolute check (p < {REJECTED}) for: "
                f"{', '.join(failing)}."
            )
        else:
            notes.append("The best model of each subject passes the absolute check.")
        for column, words in (("at_bound", "At a bound"), ("not_identified", "Not identified")):
            flagged = table[column].str.split().explode().value_counts()
            if len(flagged):
                listed = ", ".join(f"{name} ({k} of {n} fits)" for name, k in flagged[:5].items())
                more = ", and more in fits.csv" if len(flagged) > 5 else ""
                notes.append(f"{words}: {listed}{more}.")
        if "log_likelihood_se" in table:
            worst = table["log_likelihood_se"].max()
            notes.append(f"The Monte Carlo error of a log likelihood is at most {worst:.2f}.")
        return [*notes, *remarks]

    @property
    def verdict(self) -> str:
        """Which model wins, and by how much."""
        table = self.comparison
        if len(table) == 1:
            return f"Only {table.index[0]} was fitted, so there is no rival to compare it with."
        best, second = table["log_marginal_likelihood"].nsmallest(2).index
        of_people = self._of_people["log_marginal_likelihood"].unstack()
        lead = of_people[second] - of_people[best]
        is_clear = lead.sum() > CLEAR and not lead.mean() < 2 * lead.sem()
        verdict = (
            f"{best} describes the data best{'' if is_clear else ', but not clearly'}. It leads "
            f"{second} by {with_error(lead.mean(), lead.sem(), '', digits=1)} in log "
            "marginal likelihood"
        )
        if len(lead) == 1:
            return f"{verdict}."
        ahead, behind = (lead > CLEAR).sum(), (lead < -CLEAR).sum()
        return (
            f"{verdict}, on average over {len(lead)} subjects. It is clearly ahead for {ahead} of "
            f"them, and clearly behind for {behind}. If people differ, {table['pxp'].idxmax()} is "
            f"the commonest model with a probability (pxp) of {table['pxp'].max():.2f}."
        )

    @property
    def readable_comparison(self) -> pd.DataFrame:
        table = self.comparison
        columns = {
            title: [
                with_error(mean, se, "", digits=1)
                for mean, se in zip(table[key], table[f"{key}_se"], strict=True)
            ]
            for key, title in self._criteria.items()
        }
        shown = pd.DataFrame(columns | {"best by AIC": table["best_by_aic"]}, table.index)
        return shown.rename_axis(f"{table.index[0]} minus")

    @property
    def readable_group(self) -> pd.DataFrame:
        columns = {
            "share of people": self.comparison["frequency"].map("{:.0%}".format),
            "probability that it is the commonest (pxp)": self.comparison["pxp"].map(
                "{:.3f}".format
            ),
            "people for whom it fails the absolute check": self.comparison["rejected"],
        }
        return pd.DataFrame(columns)

    def write(self, folder: Path) -> None:
        """Write the table first: it is the costly part."""
        write_table(folder / "fits.csv", self.table)
        write_atomically(folder / "config.yaml", config(self.config).encode())
        write_table(folder / "comparison.csv", self.comparison.reset_index())
        write_table(folder / "predictions.csv", self.predictions)
        write_trials(folder, [fits[0].subject for fits in self._subjects])
        for i, fit in enumerate(self.fits, 1):
            if file := posterior_file(i, fit):
                write_posterior(folder / file, fit)
        priors = {
            (fit.model, name): words for fit in self.fits for name, words in fit.priors.items()
        }
        lead = (
            "The table gives the first model less each model, as mean ± SEM over subjects. A "
            "positive difference in likelihood, or a negative one in AIC or BIC, favours the first."
        )
        parameters = {name for fit in self.fits for name in fit.values}  # a level may be called low
        fits = self.table.drop(columns="format_version").set_index(["subject", "model"]).map(cell)
        bracketed = [name for name in fits if {f"{name}_low", f"{name}_high"} <= set(fits)]
        bracketed = [name for name in bracketed if f"{name}_low" not in parameters]
        with_intervals = ", with 95% intervals" if bracketed else ""
        for name in bracketed:
            low, high = (fits.pop(f"{name}_{end}") for end in ("low", "high"))
            fits[name] += (" (" + low + " to " + high + ")").where(low != "", "")
        tables = {
            "Models": self.readable_comparison,
            "Models in the group, as random effects": self.readable_group,
            f"Fits and parameters{with_intervals}": fits,
            "Differences for each subject": self.differences.rename(columns=self._criteria).round(
                1
            ),
            "Priors": pd.DataFrame(
                [(*key, words) for key, words in priors.items()],
                columns=["model", "parameter", "prior"],
            ).set_index(["model", "parameter"]),
            "Trials used and left out": self.left_out,
        }
        task = self.config.task
        section = Section(
            f"{task.title}: fitted observers",
            self.verdict,
            [*self.notes, lead],
            tables,
            self.figures,
            config(self.config),
            about=f"{task.in_words} Each model is fitted to each subject's responses.",
            links={name: name for name in ("fits.csv", "comparison.csv", "predictions.csv")},
        )
        write_report(folder, [section])
        self.folder = folder

    def __repr__(self) -> str:
        return "\n".join([self.readable_comparison.to_string(), *self.notes])

    @cached_property
    def figures(self) -> dict[str, Figure]:
        task = self.config.task
        figures = dict(FIGURES[task.subject_models](task, self._subjects))
        drawn = [(i, fit) for i, fit in enumerate(self.fits, 1) if fit.draws is not None]
        return figures | {f"posterior_{i}": draw(corner, fit) for i, fit in drawn[:CORNER_PLOTS]}
