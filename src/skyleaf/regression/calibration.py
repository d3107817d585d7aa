"""What makes a fitted model a biomass model: its plots' size, its unit, and the error of its totals."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from skyleaf.errors import SkyleafError
from skyleaf.features.cells import AVERAGES, SUMS
from skyleaf.features.stands import M2_PER_HA
from skyleaf.regression import totals
from skyleaf.regression.columns import SITES
from skyleaf.regression.masses import MassUnit, mass_unit
from skyleaf.regression.model import Model
from skyleaf.regression.totals import TotalError
from skyleaf.sources.names import DEGREE_NAMES
from skyleaf.sources.tables import first_column, id_texts, listed, name_key, numbers

if TYPE_CHECKING:
    from skyleaf.regression.fitting import Fit

_AREAS = {"plot_area_m2": 1, "cell_area_m2": 1, "surveyed_ha": M2_PER_HA, "plot_area_ha": M2_PER_HA}
_AREAS |= {"plot_ha": M2_PER_HA, "area_ha": M2_PER_HA}
_KNOWN = {name_key(name): name for name in (*SUMS, *AVERAGES)}

Bounds = tuple[float, float, float, float]


class Calibration(BaseModel):
    """Kept on a model's card. `bounds` are the plots' west, south, east and north, in degrees.

    `crown_models` say what outlined the plots' crowns, where the table tells.
    """

    unit: MassUnit
    cell_area_m2: float
    plots: int
    sites: list[str]
    equations: list[str]
    table: dict[str, Any]
    bare_has_biomass: bool
    bounds: Bounds | None
    elsewhere: TotalError
    own_site: TotalError | None
    crown_models: list[str] = []

    @classmethod
    def of_model(cls, model: Model, source: object) -> "Calibration":
        """The calibration of a model that surveys can use; else an error that says what it lacks."""
        about = model.card.about
        try:
            return cls.model_validate(about.get("biomass"))
        except ValidationError:
            why = about.get("not_biomass", "it holds no calibration; fit the table of 'skyleaf calibrate'")
            raise SkyleafError(f"{source}: is not a biomass model: {why}.") from None

    def check_crowns(self, crown_model: str, source: object) -> None:
        """Another network or threshold finds other crown areas on the same ground, and so other masses."""
        if crown_model and self.crown_models and crown_model not in self.crown_models:
            raise SkyleafError(
                f"{source}: was calibrated on the crowns of {listed(self.crown_models, 3)}, and this survey "
                f"uses {crown_model}; give that --model and --threshold, or survey the field plots with "
                "these, and calibrate and fit again."
            )

    def error_over(self, bounds: Iterable[float] | None) -> TotalError:
        """The plots speak for ground that lies no farther from them than they spread."""
        if self.own_site and self.bounds and bounds is not None:
            plots, ground = np.reshape(self.bounds, (2, 2)), np.reshape(list(bounds), (2, 2))
            if (np.abs(ground - plots.mean(axis=0)) <= 1.5 * (plots[1] - plots[0])).all():
                return self.own_site
        return self.elsewhere

    def predict_kg(self, model: Model, stands: pd.DataFrame, seen_m2: np.ndarray) -> pd.DataFrame:
        """Each unit's `agb_kg` on `seen_m2`, and `outside_range`, from a `stand_table` at cell size."""
        predicted = model.predict(stands)
        is_bare = (stands["tree_count"] == 0).to_numpy() & (not self.bare_has_biomass)
        kg = (
            self.unit.to_kg(predicted["predicted"].to_numpy(), self.cell_area_m2)
            * seen_m2
            / self.cell_area_m2
        )
        is_known = stands[[_KNOWN[name_key(name)] for name in model.feature_names]].notna().all(axis=1)
        kg = np.where(is_known, np.where(is_bare, 0, np.maximum(kg, 0)), np.nan)
        return pd.DataFrame({"agb_kg": kg, "outside_range": predicted["outside_range"] & ~is_bare})


def crown_features(table: pd.DataFrame, target: str) -> list[str] | None:
    """The default features of a table that `calibrate` wrote, which all surveys can give; else None."""
    if not (unit := mass_unit(target)) or not {"plot_area_m2", "crown_area_m2", "equation"} <= set(table):
        return None
    sizes = numbers(table, "plot_area_m2", "The calibration table")
    wanted = ["cover", "canopy_height_m"] if unit.per_ha else ["crown_area_m2", "crown_volume_m3"]
    wanted += ["plot_area_m2"] if not unit.per_ha and np.nanstd(sizes) > 0.05 * np.nanmean(sizes) else []
    return [name for name in wanted if name in table and table[name].notna().all()] or None


def describe(
    fit: "Fit",
    table: pd.DataFrame,
    groups: pd.Series | None,
    plot_area_m2: float | None,
    identity: dict[str, Any],
) -> dict[str, Any]:
    """For a model's `about`: its calibration as `biomass`, or why it has none as `not_biomass`."""
    card = fit.model.card
    unit, areas = mass_unit(card.target), _areas_m2(table, plot_area_m2)
    if unit is None or "lower" not in fit.predictions:
        return {"not_biomass": f"its target is '{card.target}'; fit a mass named like agb_kg or agb_t_ha"}
    if unknown := [name for name in fit.model.feature_names if name_key(name) not in _KNOWN]:
        fix = f"fit it with --features from {listed(_KNOWN.values())}"
        return {"not_biomass": f"surveys do not measure {listed(unknown, 4)}; {fix}"}
    if areas is None:
        return {"not_biomass": "its plots' size is unknown; fit it with --plot-area, in m²"}
    held = fit.predictions
    kg = [
        unit.to_kg(held[name].to_numpy(), areas[held.index].to_numpy()) for name in ("observed", "predicted")
    ]
    site = _sites(table, groups)[table.index.get_indexer(held.index)]
    elsewhere, own_site = _errors(kg[0], np.maximum(kg[1], 0), site, held["fold"].to_numpy())
    crowns = first_column(table, ["crown_area_m2", "cover", "tree_count"])
    calibration = Calibration(
        unit=unit,
        cell_area_m2=_cell_area_m2(areas),
        plots=card.rows,
        sites=sorted(set(filter(None, site))),
        equations=sorted(
            {part for text in _distinct(table, "equation") for part in text.split("; ") if part}
        ),
        table=identity,
        bare_has_biomass=bool(crowns and (table[card.target][table[crowns] == 0] > 0).any()),
        bounds=_bounds(table),
        elsewhere=elsewhere,
        own_site=own_site,
        crown_models=_distinct(table, "crown_model"),
    )
    return {"biomass": calibration.model_dump(mode="json")}


def _sites(table: pd.DataFrame, groups: pd.Series | None) -> np.ndarray:
    """Each row's site, else its group, else nothing."""
    sites = table[column] if (column := first_column(table, SITES)) else groups
    return np.array([""] * len(table) if sites is None else id_texts(sites))


def _distinct(table: pd.DataFrame, column: str) -> list[str]:
    return sorted(set(id_texts(table.get(column, []))) - {""})


def _errors(
    observed: np.ndarray, predicted: np.ndarray, site: np.ndarray, fold: np.ndarray
) -> tuple[TotalError, TotalError | None]:
    """The error at other sites, and that at the plots' own if it is smaller for being sampled."""
    sites = len(set(site))
    if sites >= totals.MIN_SITES and len(set(zip(site, fold, strict=True))) == sites and len(set(fold)) > 1:
        return totals.between_sites(observed, predicted, site), None
    block = fold if len(set(fold)) >= totals.MIN_SITES else np.arange(len(fold))
    own = totals.within_site(observed, predicted, block)
    return totals.at_unknown_site(own), own if sites == 1 else None


def _areas_m2(table: pd.DataFrame, given: float | None) -> pd.Series | None:
    if given:
        return pd.Series(float(given), table.index)
    for name, factor in _AREAS.items():
        if (column := first_column(table, [name])) and (numbers(table, column, "The table") > 0).any():
            areas = pd.Series(numbers(table, column, "The table") * factor, table.index)
            return areas.where(areas > 0, areas[areas > 0].median())
    return None


def _cell_area_m2(areas: pd.Series) -> float:
    return float(areas.quantile(0.5, "lower"))


def _bounds(table: pd.DataFrame) -> Bounds | None:
    names = [first_column(table, each) for each in DEGREE_NAMES]
    if not all(name and pd.api.types.is_numeric_dtype(table[name]) and table[name].count() for name in names):
        return None
    return (*table[names].min(), *table[names].max())  # type: ignore[return-value]
