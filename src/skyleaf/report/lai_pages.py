"""The reports of `lai reference`, `lai fit` and `lai predict`."""

from collections.abc import Mapping, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.inference.lai_model import LaiModel
from skyleaf.report.field_map import FieldMap
from skyleaf.report.fit_page import caption, predicted_against_observed
from skyleaf.report.frames_page import footprints
from skyleaf.report.page import Page
from skyleaf.sources.grid import Ground

_MOST_NOTES, _MOST_MAPS = 20, 12


def reference(
    lead: str, notes: Sequence[str], quadrats: pd.DataFrame, frames: gpd.GeoDataFrame | None
) -> Page:
    page = _page("Reference LAI", lead, notes).heading("Quadrats")
    page.table(
        quadrats.filter(["quadrat", "date", "plants_measured", "plant_area_m2", "plants_per_m2", "lai"])
    )
    if frames is not None:
        figure = footprints(frames)
        quadrats.plot("lai", ax=figure.axes[0], legend=True, zorder=3)
        page.heading("Frames").figure(figure, "Quadrats by LAI, and the footprints that show them")
        page.table(frames[["capture", "lai", "quadrats", "plot_group"]])
    return page


def fitted(lead: str, notes: Sequence[str], model: LaiModel, predictions: pd.DataFrame) -> Page:
    card, regression = model.card, model.regression.card
    page = _page(f"Model of {regression.target}", lead, notes)
    page.totals({caption(name): regression.scores[name] for name in ("r2", "rmse", "mae", "coverage")})
    page.text(
        f"Backbone: {card.backbone}{' (int8)' * card.int8}, on {', '.join(card.bands)}. "
        f"Numbers: {', '.join(card.numbers) or 'none'}. Regression: {model.regression.name}."
    )
    figure = predicted_against_observed(predictions, regression.target)
    return page.figure(figure, "Each picture, predicted by a model that never saw its fold")


def add_comparisons(
    page: Page, inputs: pd.DataFrame, backbones: pd.DataFrame, confusions: Mapping[str, pd.DataFrame]
) -> Page:
    """The published method's tables."""
    page.heading("What each input gives")
    page.table(inputs[["backbone", "input", "r2", "rmse"]].rename(columns=caption))
    times = {"train_s": "training, s", "test_ms": "ms a picture", "accuracy": "crop accuracy"}
    page.heading("Backbones").table(backbones.rename(columns=times))
    for name, matrix in confusions.items():
        page.text(f"{name}: observed crops down, predicted across.").table(
            matrix.reset_index(allow_duplicates=True)
        )
    return page


def predicted(lead: str, summary: Mapping[str, Any], table: gpd.GeoDataFrame) -> Page:
    target, model, outside = (
        summary["target"],
        summary["model"],
        table.get("outside_range", np.zeros(0)).sum(),
    )
    beyond = [f"{outside:,} picture(s) have values that training never met; see outside_features."] * bool(
        outside
    )
    page = _page(f"Predicted {target}", lead, [*beyond, *summary["notes"]])
    page.text(
        f"Intervals are 90%. RMSE was {model['scores']['rmse']:.3g}, holding out {model['validation']}."
    )
    placed = table[table.geometry.notna()]
    when = placed["date"].fillna(placed["flight"]) if "capture" in placed else placed["flight"]
    for name, part in list(placed.groupby(when, sort=False))[:_MOST_MAPS]:
        centre = part.geometry.iloc[0].centroid
        field = FieldMap(part.geometry.to_numpy(), Ground.at(part.crs, centre.x, centre.y))
        field.add_values(page, part["predicted"].to_numpy(), f"{target} on {name}")
    return page.table(
        table.drop(columns=["geometry", "capture_id", "latitude", "longitude"], errors="ignore")
    )


def _page(title: str, lead: str, notes: Sequence[str]) -> Page:
    more = [f"{len(notes) - _MOST_NOTES:,} more notes are in summary.json."] * (len(notes) > _MOST_NOTES)
    return Page(title, lead).notes([*notes[:_MOST_NOTES], *more])
