"""What the terminal shows."""

import shlex
import sys
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING

from ppcnet import configs
from ppcnet.studies import STUDIES

if TYPE_CHECKING:
    import pandas as pd

    from ppcnet.analysis.inference.results import Fits
    from ppcnet.analysis.scoring.results import Result


def table(frame: "pd.DataFrame", title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(title=title, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(frame.columns):
        grid.add_column(str(name), justify="right" if i else "left", overflow="fold")
    for row in frame.itertuples(index=False):
        grid.add_row(*map(str, row))
    Console(markup=False, highlight=False, emoji=False).print(grid)


def scores(result: "Result", title: str | None = None) -> None:
    table(result.brief_table.reset_index(), title)
    print(result.verdict, end="\n\n")


def fits(result: "Fits") -> None:
    shown = result.readable_comparison.iloc[1:, :-1]
    if len(shown):
        table(shown.reset_index(names="model"), f"{shown.index.name} each model (mean ± SEM)")
        table(result.readable_group.reset_index())
    print(result.verdict, *result.notes, sep="\n", end="\n\n")
    if result.folder is not None:
        print(f"Fits:        {result.folder / 'fits.csv'}")


def stand_ins(people: "pd.DataFrame", folder: Path) -> None:
    shown = people.drop(columns=["run", "n_trials"]).round(1)
    shown["information_loss"] = people["information_loss"].astype(float).map("{:.2%}".format)
    table(shown, "Log likelihood, and how far each network is from its observer")
    print(f"Table:       {folder / 'networks.csv'}")


def sweep(runs: "pd.DataFrame", folder: Path) -> None:
    from ppcnet.analysis.formatting import readable

    table(readable(runs.set_index("run"), runs.attrs["scores"], brief=True).reset_index())
    print(f"Table:       {folder / 'sweep.csv'}")
    print(f"TensorBoard: {_tensorboard(folder)}")


def catalog() -> None:
    about = {name: configs.heading(name)[0].lstrip("# ") for name in sorted(configs.BUILT_IN)}
    for title, entries in (("Configs", about), ("Studies", STUDIES)):
        print(title, *(f"  {name:27} {words}" for name, words in entries.items()), sep="\n")


def where_to_look(folder: Path, tensorboard: bool = True) -> None:
    print(f"Report:      {folder / 'report.html'}")
    if tensorboard:
        print(f"TensorBoard: {_tensorboard(folder)}")


def _tensorboard(folder: Path) -> str:
    """After "make demo" the virtual environment is not on the PATH."""
    beside = which("tensorboard", path=Path(sys.executable).parent)
    program = beside if beside and beside != which("tensorboard") else "tensorboard"
    return shlex.join([program, "--logdir", str(folder)])
