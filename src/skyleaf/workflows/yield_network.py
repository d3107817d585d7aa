"""The segmentation network's classes for held-out plots, to set beside the plot model's."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from skyleaf.regression.folds import Folds
from skyleaf.report import composites
from skyleaf.report.files import write_layer
from skyleaf.sources.dataset import Dataset, Sample
from skyleaf.sources.grid import reproject
from skyleaf.sources.raster import Raster
from skyleaf.training.presets import DEFAULT_ARCH
from skyleaf.workflows.segment import segment
from skyleaf.workflows.train_classes import Network, train_classes
from skyleaf.workflows.training_run import Training
from skyleaf.workflows.yield_labels import labelled_area

MINUTES_A_FOLD = 2


@dataclass(frozen=True)
class Rival:
    """A network and its `training`, whose minutes are shared among as many folds as get two each."""

    training: Training
    arch: str = DEFAULT_ARCH
    encoder: str | None = None

    def __post_init__(self) -> None:
        Network(self.arch, self.encoder)  # Refuses unknown ones before any work is done.

    @property
    def options(self) -> dict[str, Any]:
        return {"arch": self.arch, "encoder": self.encoder}

    def held_out(
        self, plots: gpd.GeoDataFrame, folds: Folds, planes: Mapping[int, composites.Planes]
    ) -> pd.Series:
        """The classes given to the plots of the first folds, each from that fold's three `planes`."""
        deadline = time.monotonic() + 60 * self.training.minutes
        numbers = list(planes)[: max(1, int(self.training.minutes / MINUTES_A_FOLD))]
        parts = []
        for done, number in enumerate(numbers):
            minutes = max(0.1, (deadline - time.monotonic()) / 60 / (len(numbers) - done))
            rival = replace(self, training=replace(self.training, minutes=minutes))
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                parts.append(
                    rival._fold(plots, folds, folds.fold == number - 1, planes[number], Path(folder))
                )
        return pd.concat(parts).sort_index()

    def _fold(
        self, plots: gpd.GeoDataFrame, folds: Folds, held: np.ndarray, planes: composites.Planes, folder: Path
    ) -> pd.Series:
        composites.write(planes, folder / "composite.tif")
        base = planes[0][0]
        gsd_m = None if base.grid.crs else base.grid.gsd_m
        raster = Raster(folder / "composite.tif", gsd_m)
        outlines = reproject(plots.geometry.to_numpy(), plots.crs, raster.grid.crs)
        plots = gpd.GeoDataFrame(plots[["plot_id", "yield_class"]], geometry=outlines, crs=raster.grid.crs)
        known = plots["yield_class"].notna().to_numpy()
        parts = [known & (folds.fold == fold) for fold in np.unique(folds.fold[known & ~held])]
        classes = tuple(plots["yield_class"].cat.categories)
        dataset = Dataset([_sample(raster, plots, part) for part in parts], classes)
        model = train_classes(dataset, self.training, **self.options).model
        write_layer(plots.loc[known & held, ["plot_id", "geometry"]], folder / "plots.gpkg", "plots")
        found = segment(raster.path, model=model, gsd_m=gsd_m, plots=folder / "plots.gpkg").plots
        assert found is not None
        return pd.Series(found["class"].to_numpy(object), plots.index[known & held])


def _sample(raster: Raster, plots: gpd.GeoDataFrame, part: np.ndarray) -> Sample:
    """One fold's plots and the soil round them; no pixel of another plot is labelled."""
    own = plots[part]
    labels = own[["geometry"]].assign(label=own["yield_class"].astype(str), is_box=False)
    labels = labels.clip(raster.grid.footprint, keep_geom_type=True).reset_index(drop=True)
    area = labelled_area(plots.geometry.to_numpy(), part).intersection(raster.grid.footprint)
    return Sample(raster, labels, area, group=str(own.index[0]))
