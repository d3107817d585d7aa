"""`skyleaf yields`: yield classes, how well imagery tells them, and which lines and bands to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import geopandas as gpd
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features.selection import Rule
from skyleaf.paths import PathLike, Paths
from skyleaf.regression.fitting import Fit, fit_model
from skyleaf.regression.folds import Folds
from skyleaf.regression.spectra import SPECTRAL_MODELS, three_bands
from skyleaf.report import band_figures, fit_page, yield_page
from skyleaf.report.field_map import FieldMap
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page, number
from skyleaf.report.result import Result
from skyleaf.report.styles import style_layer
from skyleaf.sources import trial
from skyleaf.sources.flights import find_flights
from skyleaf.sources.labels.layers import AREA_LAYER
from skyleaf.sources.raster import Raster
from skyleaf.sources.raw import FEW_BANDS
from skyleaf.sources.spectra import Sensor
from skyleaf.sources.tables import listed
from skyleaf.workflows import yield_labels, yield_scores, yield_tables
from skyleaf.workflows.season import Recipe, Season
from skyleaf.workflows.yield_labels import Harvest as Harvest

if TYPE_CHECKING:
    from skyleaf.workflows.yield_network import Rival


@dataclass(repr=False)
class Yields(Result):
    """`plots` has each plot's class and held-out prediction, `lines` their ranks, `comparison` a row a model.

    `fit` is the plot model, which takes the columns of `traits`.
    """

    command: ClassVar[str] = "yields"
    plots: gpd.GeoDataFrame
    lines: pd.DataFrame | None
    comparison: pd.DataFrame
    traits: pd.DataFrame
    fit: Fit
    _season: Season

    def headline(self) -> str:
        scores, bands = self.summary["scores"], self.summary["bands"]
        return (
            f"The plot model classes {scores['accuracy']:.0%} of plots right, against "
            f"{scores['chance']:.0%} for the commonest class, holding out {self.summary['validation']}."
            + (f" Three bands to keep: {listed(bands)}." if bands else "")
            + (f" {self.summary['verdict']}" if self.summary["verdict"] else "")
        )

    def write(self, folder: Path) -> None:
        write_csv(self.plots, folder / "plots.csv")
        write_layer(self.plots, folder / "plots.gpkg", "plots")
        write_layer(yield_labels.as_labels(self.plots), folder / "labels.gpkg", "labels")
        area = yield_labels.labelled_area(
            self.plots.geometry.to_numpy(), self.plots["yield_class"].notna().to_numpy()
        )
        write_layer(gpd.GeoDataFrame(geometry=[area], crs=self.plots.crs), folder / "labels.gpkg", AREA_LAYER)
        style_layer(folder / "labels.gpkg", "labels", classes=self.summary["classes"], caption="plot_id")
        write_csv(self.plots[["plot_id"]].join(self.traits), folder / "traits.csv")
        write_csv(self.comparison, folder / "comparison.csv")
        if self.lines is not None:
            write_csv(self.lines, folder / "lines.csv")
        self.fit.model.save(folder / "model")

    def page(self) -> Page:
        page = Page("Yield classes", self.headline()).notes(self.summary["notes"])
        page.image(self._season.preview(self.plots), "Check that the outlines sit on the plots.")
        page.heading("On held-out plots").table(self.comparison)
        if "lower" in self.fit.predictions:
            figure = fit_page.predicted_against_observed(self.fit.predictions, self.fit.model.card.target)
            page.figure(figure, "The plot model, with 90% intervals.")
        if self.lines is not None:
            yield_page.add_lines(page, self.lines)
        field = FieldMap(self.plots.geometry.to_numpy(), self._season.grid.ground)
        yield_page.add_class_maps(page, field, self.plots, self.summary["classes"])
        if limits := self.summary["thresholds"]:
            page.text(
                f"The classes part at {listed(map(number, limits))} {self.summary['unit'] or ''}".strip()
                + "."
            )
        if bands := self.summary["bands"]:
            columns = list(self._season.band_columns())
            means = self.traits[columns].groupby(self.plots["yield_class"], observed=True).mean()
            spectra = (means / self.traits[columns].mean()).T.set_axis(self._axis(columns))
            page.heading("Bands").table(pd.DataFrame(self.summary["bands_by_fold"]))
            at = spectra.index[[columns.index(name) for name in bands]]
            band_figures.add_spectra(page, spectra, at, "Each class's mean over the trial's.")
        return page

    def _axis(self, columns: list[str]) -> pd.Index:
        if all(name.startswith("wl") and "_" not in name for name in columns):
            return pd.Index([float(name[2:]) for name in columns], name="Wavelength (nm)")
        return pd.RangeIndex(1, len(columns) + 1, name="Band, one date after another")


def yields(
    rasters: Paths,
    *,
    plots: PathLike | None = None,
    harvest: Harvest | None = None,
    line: str | None = None,
    block: str | None = None,
    bands: str | Sequence[str] | Sensor | None = None,
    buffer_m: float = 0.0,
    method: str = "exhaustive",
    models: Sequence[str] = SPECTRAL_MODELS,
    rival: "Rival | None" = None,
    progress: bool = False,
) -> Yields:
    """Class a trial's plots by yield, and score models of that on held-out lines (or plots, without `line`).

    `rasters` is a cube, or a mosaic for each date. `method` chooses three bands, inside each fold. With
    `rival`, a segmentation network is trained too, and scored on the same held-out plots.
    """
    harvest, rule = harvest or Harvest(), Rule(method)
    season = _season(rasters, Sensor.of(bands), buffer_m)
    if rival and len(season.band_columns()) < 3:
        raise SkyleafError(f"{season.rasters[0].name}: the network needs three bands; leave out --minutes.")
    source = harvest.table or plots or harvest.labels or ""
    layer, target, grading, notes = yield_labels.read_harvest(season, plots, harvest)
    design = trial.design(layer, line or yield_labels.line_column(layer), block, source)
    layer = season.checked(layer, plots or harvest.labels)

    measured = season.measure(layer, progress)
    traits = measured.traits.dropna(axis=1, how="all")
    seen = target.where(measured.own.notna().any(axis=1))
    classes = grading.grade(target) if grading else target
    folds = _folds(layer, design)
    fit = fit_model(traits, seen, folds, models, source=source, progress=progress)
    held_out = {"plot model": fit.predictions}
    if grading:
        held_out["plot model, trained on classes"] = fit_model(
            traits, classes.where(seen.notna()), folds, models
        ).predictions
    spectra = traits[[name for name in season.band_columns() if name in traits]]
    chosen = three_bands(spectra, classes, seen, folds, rule, models) if spectra.shape[1] >= 3 else None
    if chosen:
        held_out["plot model, three bands"] = chosen.predictions

    table = yield_tables.measured(layer, design, target, classes)
    predictions = pd.concat([fit.predictions, fit.model.predict(traits[seen.isna()])]).reindex(layer.index)
    table = table.join(yield_tables.predicted(predictions, grading))
    verdict = None
    if rival and chosen:
        planes = {n: [season.band_columns()[name] for name in names] for n, names in chosen.by_fold.items()}
        table["network_class"] = found = rival.held_out(
            table.assign(yield_class=classes.where(seen.notna())), folds, planes
        )
        held_out["plot model, on the network's plots"] = fit.predictions.loc[found.index]
        held_out["network, three bands"] = found.to_frame("predicted")
        verdict = yield_scores.verdict(classes[found.index], table["predicted_class"][found.index], found)
    comparison = yield_scores.compare(held_out, classes, grading)
    lines = yield_tables.ranked_lines(table, design, grading) if design else None
    summary: dict[str, Any] = {
        "classes": list(classes.cat.categories),
        "class_counts": classes.value_counts(sort=False).to_dict(),
        "thresholds": grading and grading.thresholds,
        "unit": grading and grading.unit,
        "validation": folds.description,
        "scores": {**fit.scores, **comparison.iloc[0].drop("model").to_dict()},
        "comparison": comparison.to_dict("records"),
        "verdict": verdict,
        "bands": chosen and chosen.bands,
        "bands_by_fold": chosen
        and [{"fold": n, "bands": listed(names)} for n, names in chosen.by_fold.items()],
        "notes": notes + measured.notes + yield_tables.notes(table, design),
        "settings": {
            **season.settings(),
            **vars(harvest),
            "line": line,
            "block": block,
            "method": method,
            "models": models,
            "network": rival and {"minutes": rival.training.minutes, **rival.options},
        },
        "inputs": season.inputs(plots=plots, table=harvest.table, labels=harvest.labels),
    }
    return Yields(summary, table, lines, comparison, traits, fit, season)


def _season(rasters: Paths, sensor: Sensor, buffer_m: float) -> Season:
    """A cube's mean spectra already outnumber a trial's plots, so it gets no SDs or neighbours' means."""
    flights = find_flights(rasters)
    is_cube = any(len(Raster(flight.mosaic).bands) > FEW_BANDS for flight in flights if flight.mosaic)
    return Season(
        flights, sensor, Recipe(stats="mean" if is_cube else None, neighbours=not is_cube, buffer_m=buffer_m)
    )


def _folds(layer: gpd.GeoDataFrame, design: list[pd.Series]) -> Folds:
    """Without lines, whole blocks of the field: a line's plots may well lie side by side."""
    if design:
        return Folds.by_group(design[0])
    return Folds.spatial(shapely.get_coordinates(shapely.centroid(layer.geometry.to_numpy())))
