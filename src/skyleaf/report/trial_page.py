"""The report's sections on a trial: field maps, growth curves, and lines."""

import numpy as np
import pandas as pd

from skyleaf.report.field_map import FieldMap
from skyleaf.report.page import Page, literal, new_figure

_SHOWN = ("ndvi", "exg", "ngrdi", "cover", "height_p90_m")
_MOST_CURVES = 300


def main_traits(by_date: pd.DataFrame) -> list[str]:
    """Up to three traits that tell a trial's story: an index, cover and height."""
    found = [name for name in _SHOWN if name in by_date]
    indices = [name for name in found if name in _SHOWN[:3]]
    return [name for name in found if name not in indices[1:]] or list(by_date.columns[4:5])


def add_field_maps(page: Page, field: FieldMap, by_date: pd.DataFrame) -> None:
    """Each main trait on the date when it is highest."""
    page.heading("Field map")
    for trait in main_traits(by_date):
        if len(means := by_date.groupby("date")[trait].mean().dropna()):
            date = means.idxmax()
            values = by_date.loc[by_date["date"] == date, trait].to_numpy(float)
            field.add_values(page, values, f"{trait} ({date})")


def add_growth_curves(page: Page, by_date: pd.DataFrame, days: dict[str, float | None]) -> None:
    """Grey curves of single plots, and the trial's mean."""
    traits, known = main_traits(by_date), None not in days.values()
    at = np.array(list(days.values()) if known else range(len(days)), float)
    figure = new_figure(9, 3.4)
    for axes, trait in zip(figure.subplots(1, len(traits), squeeze=False)[0], traits, strict=True):
        curves = by_date[trait].to_numpy(float).reshape(len(days), -1)
        flown = np.isfinite(curves).any(axis=1)
        axes.plot(
            at[flown], curves[flown, :: curves.shape[1] // _MOST_CURVES + 1], color="0.6", alpha=0.3, lw=0.6
        )
        axes.plot(at[flown], np.nanmean(curves[flown], axis=1), "o-", color="#1f6f3f")
        axes.set_xticks(at, map(literal, days), rotation=60, fontsize=8)
        axes.set_title(literal(trait))
    page.heading("Growth curves").figure(figure, "Single plots in grey, and their mean in green.")


def add_lines(page: Page, lines: pd.DataFrame, heritability: pd.DataFrame) -> None:
    page.heading("Heritability").text(
        "Broad-sense, for line means in this trial: the share of their variance that is due to the lines. "
        "It needs lines with more than one plot."
    )
    ordered = heritability.sort_values("heritability", ascending=False)
    shown = ordered["trait"].head(6).tolist()
    page.table(ordered, 30).heading("Adjusted line means")
    page.text("Corrected for blocks. These are the most heritable traits; lines.csv holds all.")
    page.table(lines[[*lines.columns[:2], *shown]].sort_values(shown[0], ascending=False), 30)
