"""One HTML page that holds its figures, which are also saved as PNG, PDF and CSV."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader

from ppcnet.analysis.data.writing import write_table
from ppcnet.analysis.figures.canvas import DPI, Figure
from ppcnet.analysis.figures.plotted import plotted
from ppcnet.analysis.figures.rendering import Renderer
from ppcnet.analysis.formatting import with_powers_of_ten
from ppcnet.runtime.cores import has_a_spare_core
from ppcnet.runtime.files import write_atomically

WORTH_A_PROCESS = 5
"""Figures."""
PIXELS_PER_INCH = 110
"""The size at which the page shows a figure."""
TABLE_CHARACTERS = 135
"""About how many fit across the page. A wider table goes on below."""
LONGEST_CELL = 30
"""In characters. Longer ones are wrapped."""


class Section(NamedTuple):
    """The first table stands above the figures, and the others are folded away below them.

    Attributes:
        about, pictured: What the section is about, and the names of the figures that show it.
        verdict: The result, which stands out. ``paragraphs`` follow it.
        earlier: Pictures from the course of training.
        links: By their titles, paths from the report's folder.
        folder: Where its figures are saved already, if that is not the report's own folder.
    """

    title: str
    verdict: str
    paragraphs: Sequence[str] = ()
    tables: Mapping[str, pd.DataFrame] = {}
    figures: Mapping[str, Figure] = {}
    config: str = ""
    about: str = ""
    pictured: Sequence[str] = ()
    earlier: Sequence[Path] = ()
    links: Mapping[str, str] = {}
    folder: str = ""


def write_report(folder: Path, sections: list[Section]) -> None:
    saved = {k: f for section in sections if not section.folder for k, f in section.figures.items()}
    _write_figures(folder / "figures", saved)
    environment = Environment(loader=PackageLoader("ppcnet.analysis", "."), autoescape=True)
    environment.filters |= {
        "base64": lambda content: b64encode(content).decode(),
        "blocks": _blocks,
        "typeset": with_powers_of_ten,
    }
    page = environment.get_template("report.html").render(
        sections=list(zip(sections, _new_terms(sections), strict=True)),
        exists=lambda path: (folder / path).exists(),
        dpi=DPI,
        pixels_per_inch=PIXELS_PER_INCH,
        longest_cell=LONGEST_CELL,
    )
    write_atomically(folder / "report.html", page.encode())


def _write_figures(folder: Path, figures: Mapping[str, Figure]) -> None:
    """The PDFs take as long as all the rest, so a second process makes them meanwhile."""
    with Renderer(has_a_spare_core() and len(figures) >= WORTH_A_PROCESS) as renderer:
        pdfs = {name: renderer.begin(Figure.pdf, figure) for name, figure in figures.items()}
        for name, figure in figures.items():
            write_atomically(folder / f"{name}.png", figure.png)
            if len(numbers := plotted(figure)):
                write_table(folder / f"{name}.csv", numbers)
        for name, pdf in reversed(pdfs.items()):  # the two processes meet in the middle
            write_atomically(folder / f"{name}.pdf", pdf.result())


def _blocks(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """As text, with one name for each row, in as many parts as it takes to fit the page."""
    names = table.index.to_frame(index=False).map(str).agg(", ".join, axis=1) if len(table) else []
    heading = ", ".join(str(name) for name in table.index.names if name)
    table = table.map(str).set_axis(pd.Index(names, name=heading))

    def width(title: object, cells: Any) -> int:
        words = [*re.split("[ _]", str(title)), *cells]  # a heading may break between its words
        return min(LONGEST_CELL, max(map(len, words))) + 3

    start = 0
    room = left = TABLE_CHARACTERS - width(heading, names)
    for i, (title, cells) in enumerate(table.items()):
        if (needed := width(title, cells)) > left:
            yield table.iloc[:, start:i]
            start, left = i, room
        left -= needed
    yield table.iloc[:, start:]


def _new_terms(sections: list[Section]) -> Iterator[dict[str, str]]:
    """For each section, the meaning of the terms that it is the first to use."""
    left = dict(_glossary())
    for section in sections:
        lines = [section.about, section.verdict, *section.paragraphs]
        lines += [figure.caption for figure in section.figures.values()]
        for table in section.tables.values():
            lines += map(
                str,
                [
                    *table.columns,
                    *table.index.to_frame().to_numpy().flat,
                    *table.head(1).to_numpy().flat,
                ],
            )
        text = "\n".join(lines)
        used = [
            term
            for term, entry in left.items()
            if re.search(rf"(?m)(?<!\w)({entry.get('when', term)})(?!\w)", text)
        ]
        yield {term: left.pop(term)["means"] for term in used}


@cache
def _glossary() -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load((files("ppcnet.analysis") / "glossary.yaml").read_bytes()))
