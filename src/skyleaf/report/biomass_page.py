"""Biomass in a survey's report: the totals, the map, and how to redo the sum."""

from typing import Any

import cv2
import numpy as np
import pandas as pd

from skyleaf.report.page import Page, number
from skyleaf.report.pictures import WHITE, viridis

_STOCKS = {"agb": "above-ground biomass, dry", "carbon": "carbon", "co2": "CO₂"}
_BASES = {
    "sites": "measured by holding out each calibration site",
    "own site": "the uncertainty of the calibration's own mean, as its plots sample this ground; "
    "it holds only if they were placed without regard to what grows there",
    "assumed": "the calibration's own uncertainty and an assumed difference between sites (that of "
    "ReforesTree's six), as the plots do not sample this ground and fewer than three sites were held out",
    "harvests": "measured between 11 studies of harvested trees, where one tree's log SD is 0.94",
}


def headline(summary: dict[str, Any]) -> str:
    agb, lower, upper = (number(summary[f"agb{end}_t"]) for end in ("", "_lower", "_upper"))
    return f"Biomass {agb} t (90% interval {lower} to {upper} t), or {number(summary['co2_t'])} t of CO₂."


def add_biomass(page: Page, summary: dict[str, Any], map_t_ha: np.ndarray) -> None:
    record = summary["biomass"]
    page.heading("Biomass and carbon").notes(record["notes"]).text(headline(summary))
    rows = [
        [
            caption,
            *(summary[f"{name}{end}_{unit}"] for unit in ("t", "t_ha") for end in ("", "_lower", "_upper")),
        ]
        for name, caption in _STOCKS.items()
    ]
    page.table(pd.DataFrame(rows, columns=["", "t", "from", "to", "t per ha", "from", "to"]))
    if np.isfinite(map_t_ha).any():
        page.image(
            _map(map_t_ha), f"Biomass in t/ha, in cells of {record['cell_side_m']:.3g} m; north is up."
        )
    page.heading("How to redo the sum")
    for text in _calibrated(record) if record["method"] == "calibrated" else _by_jucker(record):
        page.text(text)
    if "ranges" in record:
        ranges = [(name, *ends) for name, ends in record["ranges"].items()]
        page.table(pd.DataFrame(ranges, columns=["feature", "calibrated from", "to"]))
    error = record["error"]
    page.text(
        f"The total T is the sum of agb_kg in biomass.csv, over {record['area_ha']:,.4f} ha. Carbon is "
        f"{record['carbon_share']} of dry mass (IPCC 2006), and CO₂ is carbon × 44/12. "
        "Roots are not included."
    ).text(
        f"The 90% interval of T, or of a plot, in kg, is T × exp(±√({error['shared']:.4g}² + 1.645² × "
        f"ln(1 + {error['scatter_kg']:.4g} / T))). The first term is the error that the whole site "
        "shares, and "
        f"does not shrink with area. It is {_BASES[error['basis']]}."
    )


def _calibrated(record: dict[str, Any]) -> list[str]:
    plots, scores = record["calibration"], record["scores"]
    bare = "" if plots["bare_has_biomass"] else " A cell without crowns has no biomass."
    sites = f" at {', '.join(plots['sites'][:20])}" if plots["sites"] else ""
    table = plots["table"]
    return [
        f"{record['equation']}, for a plot of {plots['cell_area_m2']:,.6g} m², and never under 0. "
        "It is applied to "
        "cells of that size. In a cell cut by the edge, sums are scaled to a full cell, "
        f"and the result back.{bare}",
        f"Calibrated on {plots['plots']:,} plots{sites}, from {table.get('path', 'a table')} (digest "
        f"{table.get('digest', '–')[:16]}). Holding out {record['held_out']}: "
        f"R² {number(scores['r2'])}, RMSE "
        f"{number(scores['rmse'])}.",
        f"Field biomass: {'; '.join(plots['equations']) or 'as given in that table'}. "
        "D is stem diameter in cm. "
        "Any bias in the field biomass itself is not in the interval.",
    ]


def _by_jucker(record: dict[str, Any]) -> list[str]:
    return [
        f"For each tree, {record['equation']}, where H is height_m, the highest point in its crown, "
        "and CD is "
        "2 × √(area_m2 / π). No field data went into this, and trees under the canopy are missed: "
        "take it as an "
        "order of magnitude, and calibrate on field plots for a figure that can be verified."
    ]


def _map(values: np.ndarray) -> np.ndarray:
    """Cells in colour, above their scale."""
    top = np.nanpercentile(values, 99) or 1.0
    cells = viridis(values / top, WHITE)
    picture = np.full((len(cells) + 56, max(cells.shape[1], 320), 3), 255, np.uint8)
    picture[: len(cells), : cells.shape[1]] = cells
    picture[-44:-28, :300] = viridis(np.linspace(0, 1, 300)[None], WHITE)
    for left, text in ((0, "0"), (240, f"{number(top)} t/ha")):
        cv2.putText(
            picture, text, (left, len(picture) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
        )
    return picture
