"""Each tree's height, from a canopy height model or from a surface and a terrain model."""

from dataclasses import dataclass

import numpy as np
import shapely

from skyleaf.errors import SkyleafError
from skyleaf.features import heights, zonal
from skyleaf.paths import PathLike
from skyleaf.sources.geometry import extent
from skyleaf.sources.grid import Grid, reproject
from skyleaf.sources.raster import Raster

TALLEST_M = 130
_PROBES = 14
_CLOSED_CANOPY_M = 50


@dataclass(frozen=True)
class Canopy:
    """Heights above the ground for a survey's `grid`. The rasters may have any other grid and CRS."""

    grid: Grid
    surface: Raster
    terrain: Raster | None

    @classmethod
    def open(cls, grid: Grid, chm: PathLike | None, dsm: PathLike | None, dtm: PathLike | None) -> "Canopy":
        if bool(chm) == bool(dsm) or bool(dsm) != bool(dtm):
            raise SkyleafError("Heights need either --chm, or both --dsm and --dtm.")
        surface, *terrain = (_opened(path, grid) for path in (chm, dsm, dtm) if path)
        return cls(grid, surface, terrain[0] if terrain else None)

    @property
    def footprint(self) -> shapely.Geometry:
        """Where the rasters reach, in the survey's coordinates."""
        rasters = filter(None, (self.surface, self.terrain))
        return shapely.intersection_all(
            [self.grid.footprint, *(_footprint(each, self.grid) for each in rasters)]
        )

    def heights_m(self, crowns: np.ndarray) -> np.ndarray:
        """The highest point in each crown (survey coordinates); NaN where the rasters hold nothing."""
        return np.maximum(self._tops_m(crowns), 0)

    def check(self) -> list[str]:
        """Refuse elevations given as heights, and swapped or mismatched models; return lesser doubts."""
        names = " less ".join(each.name for each in filter(None, (self.surface, self.terrain)))
        left, bottom, right, top = self.footprint.bounds
        steps = (np.arange(_PROBES) + 0.5) / _PROBES
        x, y = np.meshgrid(left + steps * (right - left), bottom + steps * (top - bottom))
        tops = (
            self._tops_m(shapely.points(x.ravel(), y.ravel())) if self.footprint.area else np.full(1, np.nan)
        )
        if np.isnan(tops).all():
            raise SkyleafError(f"{names}: holds no heights over the mosaic; give a model of this site.")
        low, high = np.nanpercentile(tops, [2, 98])
        if high > TALLEST_M or low > _CLOSED_CANOPY_M or (low < -1 and high < -low):
            fix = (
                "check that they are not swapped, and share a datum"
                if self.terrain
                else "give heights in metres, or elevations with --dsm and --dtm"
            )
            raise SkyleafError(f"{names}: runs from {low:.4g} to {high:.4g} m, which no canopy does; {fix}.")
        doubt = f"{names} is hardly anywhere under {low:.0f} m: check that it is height above the ground."
        return [doubt] if low > 5 else []

    def _tops_m(self, crowns: np.ndarray) -> np.ndarray:
        if not len(crowns):
            return np.empty(0)
        own = self.surface.grid
        zones = own.to_pixels(reproject(crowns, self.grid.crs, own.crs))
        small = shapely.area(zones) < 2  # These may hold no pixel's centre: take the pixel under their own.
        corners = np.floor(shapely.get_coordinates(shapely.centroid(zones[small])))
        zones[small] = shapely.box(*corners.T, *(corners + 1).T)
        ground = heights.sampler(self.terrain, self.surface) if self.terrain else None
        tally = zonal.Tally(len(zones), ["max"])
        for batch in zonal.batches(self.surface, own.to_map(zones), [1]):
            if len(batch.offsets):
                tally.add(
                    batch, (batch.values[0] - (ground(batch.centres) if ground else 0.0)).astype(np.float32)
                )
        return tally.result()["max"] * heights.unit_m(self.surface)


def _opened(path: PathLike, grid: Grid) -> Raster:
    raster = heights.open_model(path)
    if not _footprint(raster, grid).intersects(grid.footprint):
        raise SkyleafError(
            f"{raster.name}: spans {extent(_footprint(raster, grid))} and the mosaic "
            f"{extent(grid.footprint)}; "
            "give a height model of this site, with its CRS."
        )
    return raster


def _footprint(raster: Raster, grid: Grid) -> shapely.Geometry:
    outline = reproject(raster.grid.footprint, raster.grid.crs, grid.crs)
    return outline if np.isfinite(outline.bounds).all() else shapely.Polygon()
