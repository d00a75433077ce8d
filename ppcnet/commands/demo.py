"""``ppcnet demo``."""

from itertools import count
from os import PathLike
from pathlib import Path

from ppcnet.analysis.report import write_report
from ppcnet.analysis.results import Result
from ppcnet.commands.train import train
from ppcnet.experiment.reading import Overrides
from ppcnet.files import claimed, refuse_to_overwrite

CONFIGS = ("search", "self-consistent")


def demo(
    out: str | PathLike[str] | None = None, overrides: Overrides = (), *, progress: bool = True
) -> dict[str, Result]:
    """Train both headline networks into ``out/NAME``, and write one report on the two.

    Args:
        out: The default is ``runs/demo``, or ``runs/demo-2`` and so on if that is taken.
    """
    defaults = (Path("runs", "demo" if n == 1 else f"demo-{n}") for n in count(1))
    folder = Path(out) if out is not None else next(p for p in defaults if not p.exists())
    with claimed(folder):
        refuse_to_overwrite(folder, [*CONFIGS, "report.html", "checkpoints"])
        results = {n: train(n, overrides, out=folder / n, progress=progress) for n in CONFIGS}
        sections = [result.section(name) for name, result in results.items()]
        write_report(folder, sections, save_figures=False)
    return results
