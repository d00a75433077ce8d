"""One self-contained HTML page, with its figures also saved as PDF and PNG."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader

from ppcnet.analysis.figures.canvas import DPI, Figure
from ppcnet.runtime.files import write_atomically

PIXELS_PER_INCH = 110
"""The size at which the page shows a figure."""


class Section(NamedTuple):
    """The first table stands above the figures, and the others are folded away below them."""

    title: str
    paragraphs: list[str]
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure]
    config: str = ""
    earlier: Sequence[Path] = ()
    """Pictures from the course of training."""


def write_report(folder: Path, sections: list[Section], save_figures: bool = True) -> None:
    def image(name: str, figure: Figure) -> str:
        if save_figures:
            write_atomically(folder / "figures" / f"{name}.png", figure.png)
            write_atomically(folder / "figures" / f"{name}.pdf", figure.encoded("pdf", 300))
        return b64encode(figure.png).decode()

    environment = Environment(loader=PackageLoader("ppcnet.analysis", "."), autoescape=True)
    page = environment.get_template("report.html").render(
        sections=sections,
        encode=lambda path: b64encode(path.read_bytes()).decode(),
        image=image,
        dpi=DPI,
        pixels_per_inch=PIXELS_PER_INCH,
    )
    write_atomically(folder / "report.html", page.encode())
