"""Model recovery: how often the model that made the data is the one that wins."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from ppcnet.analysis.data.writing import write_table
from ppcnet.analysis.figures.canvas import Figure, draw
from ppcnet.analysis.figures.recovery import confusion
from ppcnet.analysis.formatting import with_error
from ppcnet.analysis.report import Section, write_report
from ppcnet.experiment.schema import Experiment
from ppcnet.experiment.writing import config

OUTPUTS = ("confusion.csv", "fits.csv", "report.html", "figures")


class Recovery:
    """In each matrix a row is the model that was simulated, and a column the one fitted.

    Attributes:
        table: As ``fits.csv``, with the model that made each subject in ``simulated``.
    """

    def __init__(self, experiment: Experiment, table: pd.DataFrame) -> None:
        self.config, self.table = experiment, table
        models = list(table["model"].unique())
        self._aic = table.pivot(index=["simulated", "subject"], columns="model", values="aic")
        self._aic = self._aic.loc[models, models].rename_axis(columns=None)

    @property
    def confusion(self) -> pd.DataFrame:
        """The share of simulated subjects for whom each model has the lowest AIC."""
        best = self._aic.eq(self._aic.min(axis=1), axis=0)
        return best.div(best.sum(axis=1), axis=0).groupby("simulated", sort=False).mean()

    @property
    def margins(self) -> pd.DataFrame:
        """For each subject, how far each model's AIC lies above that of the true one."""
        true = [row[simulated] for (simulated, _), row in self._aic.iterrows()]
        return self._aic.sub(true, axis=0)

    @property
    def readable(self) -> dict[str, pd.DataFrame]:
        margins = self.margins.groupby("simulated", sort=False)
        return {
            "Best by AIC": self.confusion.map("{:.0%}".format),
            "AIC above the true model (mean ± SEM)": margins.agg(
                lambda column: with_error(column.mean(), column.sem(), "", digits=1)
            ),
        }

    @cached_property
    def figures(self) -> dict[str, Figure]:
        margins = self.margins.groupby("simulated", sort=False).mean()
        return {"confusion": draw(confusion, self.confusion, margins)}

    def write(self, folder: Path) -> None:
        write_table(folder / "fits.csv", self.table)
        write_table(folder / "confusion.csv", self.confusion.reset_index())
        subjects = len(self._aic) // len(self._aic.columns)
        found = 100 * self.confusion.to_numpy().diagonal().mean()
        section = Section(
            f"{self.config.task.title}: model recovery",
            f"The model that made the data fits best, by AIC, for {found:.0f}% of the subjects.",
            tables=self.readable,
            figures=self.figures,
            config=config(self.config),
            about=(
                f"{self.config.task.in_words} Each model made {subjects} simulated subjects "
                "(rows), and every model was fitted to them (columns)."
            ),
            links={name: name for name in ("confusion.csv", "fits.csv")},
        )
        write_report(folder, [section])

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{table.to_string()}" for title, table in self.readable.items()
        )
