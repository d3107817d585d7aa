"""The result of `skyleaf trees`, read back for calibration."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.report.saved_survey import TREES, SavedSurvey
from skyleaf.sources.grid import Grid
from skyleaf.sources.vectors import layer_names, read_features, read_plots
from skyleaf.workflows.biomass import crown_model_name


@dataclass(frozen=True)
class CalibrationSite:
    """`trees` with their `centres_m`, and the ground that was surveyed. `grid` only places that ground.

    The trees are the crown model's own, uncorrected, like those that the calibration will be applied to.
    """

    file: Path
    grid: Grid
    ground_m: shapely.Geometry
    trees: pd.DataFrame
    centres_m: np.ndarray
    crown_model: str

    @classmethod
    def open(cls, folder: PathLike) -> "CalibrationSite":
        survey, file = SavedSurvey(folder), Path(folder, TREES)
        if survey.surveyed.is_empty:
            raise SkyleafError(f"{folder}: surveyed no ground; run 'skyleaf trees' on a mosaic of the plots.")
        trees = read_features(f"{file}|layername=trees")
        trees = trees[shapely.area(trees.geometry.to_numpy()) > 0]
        crowns = survey.ground.to_metres(trees.geometry.to_numpy())
        table = pd.DataFrame(trees.filter(["height_m"])).assign(area_m2=shapely.area(crowns))
        model = crown_model_name(survey.summary["model"]["digest"], survey.summary["settings"]["threshold"])
        return cls(file, survey.grid, survey.surveyed_m, table, shapely.centroid(crowns), model)

    @property
    def name(self) -> str:
        return self.file.resolve().parent.name

    def plots(self) -> gpd.GeoDataFrame:
        """The plots that the survey was run with."""
        if "plots" not in layer_names(self.file):
            raise SkyleafError(
                f"{self.file.parent}: was surveyed without plots; give their outlines with --plots, "
                "or use grid cells with --cell."
            )
        return read_plots(self.file, self.grid)
