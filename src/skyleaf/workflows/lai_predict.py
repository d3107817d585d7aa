"""`skyleaf lai predict`: the crop and its leaf area index, for each capture or plot."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import geopandas as gpd
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.inference.lai_model import CARD, LaiModel
from skyleaf.paths import PathLike, Paths, as_list
from skyleaf.report import lai_pages
from skyleaf.report.files import write_csv, write_layer
from skyleaf.report.page import Page
from skyleaf.report.result import Result
from skyleaf.sources import tables
from skyleaf.sources.identity import identify
from skyleaf.workflows import lai_features, lai_samples
from skyleaf.workflows.lai_samples import IDS, Samples


@dataclass(repr=False)
class LaiResult(Result):
    """`predictions` has a row a picture: `crop, crop_probability, predicted, lower, upper`, an outline."""

    command: ClassVar[str] = "lai predict"
    predictions: gpd.GeoDataFrame

    def headline(self) -> str:
        return "Mean {target} {mean:.3g} in {picture_count:,} picture(s).".format_map(self.summary)

    def write(self, folder: Path) -> None:
        write_csv(self.predictions, folder / "predictions.csv")
        write_layer(self.predictions, folder / "predictions.gpkg", "predictions")

    def page(self) -> Page:
        return lai_pages.predicted(self.headline(), self.summary, self.predictions)


def lai_predict(
    model: "PathLike | LaiModel",
    data: Paths,
    *,
    sheets: Paths = (),
    plots: PathLike | None = None,
    bands: str | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> LaiResult:
    """Apply a model from `lai_fit` to cards, results of `frames`, or the `plots` of mosaics."""
    loaded = LaiModel.load(model)
    card, regression = loaded.card, loaded.regression.card
    samples = _with_numbers(
        lai_samples.load(data, plots, sheets, bands).like(card.kind, card.bands), card.numbers
    )
    measures = {
        "outputs": lai_features.network(loaded.weights, card.bands, device),
        "statistics": lai_features.statistics(card.bands),
    }
    samples, found = lai_features.extract(samples, measures, progress=progress)
    table = loaded.predict(found["outputs"], found["statistics"], _numbers(samples.table, card.numbers))
    files = [*as_list(data), *as_list(sheets), *as_list(plots or ())]
    summary = {
        "target": regression.target,
        "picture_count": len(table),
        "mean": table["predicted"].mean(),
        "model": {**card.model_dump(), "scores": regression.scores, "validation": regression.validation},
        "notes": samples.notes,
        "settings": {"bands": bands, "device": device},
        "inputs": [identify(path) for path in (files if model is loaded else [f"{model}/{CARD}", *files])],
    }
    return LaiResult(summary, samples.table.filter([*IDS, "latitude", "longitude", "geometry"]).join(table))


def _numbers(table: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    columns = {name: tables.first_column(table, [name]) for name in names}
    if missing := [name for name, column in columns.items() if column is None or table[column].isna().all()]:
        raise SkyleafError(
            f"The model needs {tables.listed(missing)} for each picture; give them with --sheet"
            + (" (days come from a sowing_date column)." if "days" in missing else ".")
        )
    return pd.DataFrame(
        {name: tables.numbers(table, str(c), "The sheet") for name, c in columns.items()}, table.index
    )


def _with_numbers(samples: Samples, names: tuple[str, ...]) -> Samples:
    """Leave out the pictures that lack a number: the model's intervals would not hold for them."""
    gaps = _numbers(samples.table, names).isna()
    lacking = gaps.any(axis=1).to_numpy()
    items = [item.name for item, lacks in zip(samples.items, lacking, strict=True) if lacks]
    absent = tables.listed(gaps.columns[gaps.any()])
    note = f"{len(items):,} pictures lack {absent} and are left out: {tables.listed(items, 30)}."
    return samples.where(~lacking, [note] if items else [])
