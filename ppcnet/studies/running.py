"""``ppcnet study``: the folder, the jobs and the report that every study shares."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ppcnet.analysis.data.sources import Data
from ppcnet.analysis.data.writing import write_table
from ppcnet.analysis.figures.canvas import Figure
from ppcnet.analysis.formatting import cell
from ppcnet.analysis.inference.results import Fits
from ppcnet.analysis.report import Section, write_report
from ppcnet.commands.fit import Fitter
from ppcnet.commands.sweep import train_all
from ppcnet.errors import InputError
from ppcnet.experiment.reading import Overrides, Source, read_config
from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.folders import LABEL, claimed, refuse_to_overwrite
from ppcnet.runtime.jobs import Failure, Workers, report_failures
from ppcnet.spec import unknown
from ppcnet.studies import STUDIES
from ppcnet.trainers.board import board, log_figures


class Study:
    """What a recipe works with. Whatever it has trained or fitted before is not done again.

    Attributes:
        tables: What the recipe has added, by the name of its section.
    """

    def __init__(self, name: str, folder: Path, quick: bool, workers: Workers, device: str) -> None:
        self.name, self.device = name, device
        self.folder, self.quick, self.workers = folder, quick, workers
        self.sections: list[Section] = []
        self.tables: dict[str, pd.DataFrame] = {}
        self.failures: dict[str, Failure] = {}

    def size[T](self, quick: T, full: T) -> T:
        return quick if self.quick else full

    def path(self, run: str) -> Path:
        return self.folder / "runs" / run

    def train(
        self, runs: Mapping[str, tuple[Source, Mapping[str, Any]]]
    ) -> dict[str, dict[str, Any]]:
        """The metrics of each run that finished. To diverge is a result, not a failure."""
        usual: dict[str, Any] = {
            "evaluate.figures": False,
            "evaluate.trials": self.size(10_000, 50_000),
        }
        usual |= {"train.device": self.device}
        experiments = {
            name: read_config(c, {**usual, **changes}) for name, (c, changes) in runs.items()
        }
        outcome = train_all(experiments, self.path(""), self.workers)
        self.failures |= {name: why for name, why in outcome.failures.items() if not why.diverged}
        return outcome.results

    def fit(
        self,
        config: Source,
        data: Data,
        overrides: Overrides = (),
        models: Sequence[str] = (),
        combined: bool = True,
    ) -> Fits:
        fits, failures = Fitter(read_config(config, overrides), data, models, combined).run(
            self.workers, self.folder
        )
        self.failures |= failures
        return fits

    def add(
        self, name: str, title: str, finding: str, table: pd.DataFrame | None, **figures: Figure
    ) -> None:
        """A section of the report. Its table is also saved as ``name.csv``."""
        if table is not None:
            self.tables[name] = table
        shown = {} if table is None else {title: table.map(cell)}
        links = {} if table is None else {f"{name}.csv": f"{name}.csv"}
        named = {f"{name}_{key}": figure for key, figure in figures.items()}
        self.sections.append(Section(title, finding, tables=shown, figures=named, links=links))

    @property
    def figures(self) -> dict[str, Figure]:
        return {k: figure for section in self.sections for k, figure in section.figures.items()}

    def write(self) -> None:
        for name, table in self.tables.items():
            write_table(self.folder / f"{name}.csv", table.reset_index())
        with board(self.folder / "summary", purge_step=0) as writer:
            for section in self.sections:
                log_figures(writer, section.figures, 0)
        reports = sorted(self.path("").rglob("report.html"))
        runs = {
            page.parent.relative_to(self.path("")).as_posix(): page.relative_to(
                self.folder
            ).as_posix()
            for page in reports
        }
        rough = [
            "This is the quick form, with brief training and few trials: the numbers are rough."
        ]
        opening = Section(
            f"The study {self.name}", STUDIES[self.name], rough if self.quick else (), links=runs
        )
        write_report(self.folder, [opening, *self.sections])

    def __repr__(self) -> str:
        return "\n\n".join(f"{section.title}\n{section.verdict}" for section in self.sections)


def study(
    name: str,
    *,
    out: str | PathLike[str],
    quick: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Study:
    """Run a study, or go on with one, and write its report, tables and TensorBoard logs.

    Examples:
        >>> ablation = ppcnet.study("ablation", out="runs/ablation", quick=True)  # doctest: +SKIP
        >>> ablation.tables["ablation"]  # doctest: +SKIP
    """
    if name not in STUDIES:
        raise InputError(unknown("study", name, STUDIES))
    read_config("search", {"train.device": device})  # a wrong name is refused before any work
    folder, form = Path(out), f"{name} --quick" if quick else name
    running = Study(name, folder, quick, Workers(jobs, scheduler, progress), device)
    with claimed(folder, "study"):
        marker = folder / "study.txt"
        if not marker.exists():
            refuse_to_overwrite(folder, {path.name for path in folder.glob("[!.]*")} - {LABEL})
            write_atomically(marker, form.encode())
        if (held := marker.read_text()) != form:
            raise InputError(f'{folder} holds the study "{held}"; choose another --out')
        try:
            import_module(f"ppcnet.studies.{name.replace('-', '_')}").run(running)
            running.write()
        finally:  # a failed job is the cause of whatever the recipe then lacked
            report_failures(
                running.failures, "the others are kept; repeat the command to try again"
            )
    return running
