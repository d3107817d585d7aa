"""The one HTML report: a self-contained page, built block by block. All text is escaped."""

import base64
import io
import json
import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import jinja2
import numpy as np
from PIL import Image

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def number(value: object) -> str:
    """A value as reports show it: about three significant digits, and a dash where there is none."""
    if value is None or (isinstance(value, Real) and not math.isfinite(value)) or str(value) == "<NA>":
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, Integral) or abs(float(value)) >= 100 else f"{value:.3g}"


def new_figure(width: float = 7, height: float = 4) -> "Figure":
    """An empty Matplotlib figure (inches) that needs no display. Pass users' text through `literal`."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def literal(text: object) -> str:
    """Text that Matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")


class Page:
    """A report. Each method adds a block and returns the page."""

    def __init__(self, title: str, lead: str = "") -> None:
        self.title, self.lead = title, lead
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> Self:
        return self._add("heading", text=text)

    def text(self, text: str) -> Self:
        return self._add("text", text=text)

    def notes(self, notes: Iterable[str]) -> Self:
        """Cautions that the reader must not miss."""
        return self._add("notes", notes=list(notes))

    def totals(self, totals: Mapping[str, object]) -> Self:
        """A row of large figures, by caption."""
        return self._add("totals", totals=totals)

    def table(self, table: "pd.DataFrame", most: int = 200) -> Self:
        """The first `most` rows, without the index."""
        rows = list(table.head(most).itertuples(index=False, name=None))
        return self._add("table", columns=list(table.columns), rows=rows, total=len(table))

    def histogram(self, counts: Iterable[float], edges: Iterable[float], caption: str) -> Self:
        """Bars between `edges`, drawn by the browser: surveys need not wait for Matplotlib to load."""
        counts, edges = list(counts), list(edges)
        bars = list(zip(counts, edges, edges[1:], strict=False))
        return self._add("histogram", bars=bars, tallest=max([1, *counts]), caption=caption)

    def image(self, rgb: np.ndarray, caption: str = "") -> Self:
        """A picture: uint8, (height, width, 3)."""
        return self._add("image", source=_jpeg(rgb), caption=caption)

    def gallery(self, pictures: Iterable[tuple[np.ndarray, str]]) -> Self:
        """Small pictures with their captions."""
        return self._add("gallery", pictures=[(_jpeg(rgb), caption) for rgb, caption in pictures])

    def figure(self, figure: "Figure", caption: str = "") -> Self:
        stream = io.BytesIO()
        figure.savefig(stream, format="png")
        return self._add("image", source=_data_uri("png", stream), caption=caption)

    def render(self, summary: Mapping[str, Any]) -> str:
        """The HTML, with the summary folded away at its foot."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("skyleaf.report"), autoescape=True, trim_blocks=True
        )
        environment.filters["number"] = number
        return environment.get_template("report.html").render(
            page=self, blocks=self._blocks, summary=json.dumps(summary, indent=2, ensure_ascii=False)
        )

    def _add(self, kind: str, **content: Any) -> Self:
        self._blocks.append({"kind": kind, **content})
        return self


def _jpeg(rgb: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, format="jpeg", quality=85, subsampling=0)
    return _data_uri("jpeg", stream)


def _data_uri(kind: str, stream: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
