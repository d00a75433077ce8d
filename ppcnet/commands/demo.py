"""``ppcnet demo``."""

from itertools import count
from os import PathLike
from pathlib import Path

from ppcnet.analysis.report import write_report
from ppcnet.analysis.scoring.results import Result
from ppcnet.commands.train import train
from ppcnet.experiment.reading import Overrides, parse_overrides
from ppcnet.runtime.folders import fresh_output

CONFIGS = ("search", "self-consistent")


def demo(
    out: str | PathLike[str] | None = None,
    overrides: Overrides = (),
    *,
    device: str = "auto",
    progress: bool = True,
) -> dict[str, Result]:
    """Train both headline networks into ``out/NAME``, and write one report on the two.

    Args:
        out: The default is ``runs/demo``, or ``runs/demo-2`` and so on if that is taken.
            A demo that was cut short there goes on.

    Examples:
        >>> results = ppcnet.demo("runs/demo")  # doctest: +SKIP
        >>> results["self-consistent"].figures["bias"].savefig("bias.pdf")  # doctest: +SKIP
    """
    overrides = {"train.device": device} | parse_overrides(overrides)
    defaults = (Path("runs", "demo" if n == 1 else f"demo-{n}") for n in count(1))
    folder = Path(out) if out is not None else next(p for p in defaults if not p.exists())
    with fresh_output(folder, "demo", [*CONFIGS, "report.html", "checkpoints"]):
        results = {
            name: train(name, overrides, out=folder / name, resume=True, progress=progress)
            for name in CONFIGS
        }
        sections = [
            result.section(name)._replace(
                folder=name, links={"this run's report": f"{name}/report.html"}
            )
            for name, result in results.items()
        ]
        write_report(folder, sections)
    return results
