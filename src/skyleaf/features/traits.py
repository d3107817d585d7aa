"""What one mosaic says of each plot: band statistics, indices and green cover."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from skyleaf.features import zonal
from skyleaf.features.indices import Indices, band_labels
from skyleaf.sources.geometry import clipped
from skyleaf.sources.spectra import Spectra

COVERAGE = ["pixels", "valid_share"]
NEIGHBOURS = 4
_AS_NEAR = 1.02


def measure(
    spectra: Spectra, plots: np.ndarray, indices: Indices, stats: Sequence[str] | None
) -> pd.DataFrame:
    """A row a plot: `COVERAGE`, `stats` of each band and index, `cover`, and index means over canopy alone.

    Without `stats`, bands get their mean and SD, and indices their mean.
    The mean of NDVI is called `ndvi`, its other statistics `ndvi_sd` and so on, and `ndvi_canopy`.
    """
    labels, count = list(band_labels(spectra).values()), len(plots)
    tallies = {name: zonal.Tally(count, stats or ("mean", "sd")) for name in labels}
    tallies |= {name: zonal.Tally(count, stats or ("mean",)) for name in indices.formulas}
    masked: dict[str, zonal.Tally] = defaultdict(lambda: zonal.Tally(count))
    cover, pixels, blanks = zonal.Tally(count), np.zeros(count, int), np.zeros(count, int)
    for batch in zonal.batches(spectra, plots, [band.number for band in spectra.good]):
        pixels[batch.zones] += batch.counts
        blanks[batch.zones] += batch.blanks
        layers = {**dict(zip(labels, batch.values, strict=True)), **indices.evaluate(batch.values)}
        for name, tally in tallies.items():
            tally.add(batch, layers[name])
        if indices.canopy:
            is_canopy = indices.canopy(layers.__getitem__) > 0
            cover.add(batch, is_canopy)
            canopy, places = batch.where(is_canopy)
            for name in indices.formulas:
                masked[name].add(canopy, layers[name].take(places))
    columns = {
        "pixels": pixels,
        "valid_share": _on_raster(spectra, plots) * pixels / (pixels + blanks).clip(1),
    }
    columns |= _columns(tallies)
    if indices.canopy:
        columns |= _columns({"cover": cover, **{f"{name}_canopy": masked[name] for name in indices.formulas}})
    return pd.DataFrame(columns)


def among_neighbours(table: pd.DataFrame, plots_m: np.ndarray) -> pd.DataFrame:
    """Each trait's mean over the four nearest other plots, and any as near, as `<trait>_near`.

    Beside a plot's own value it lets a model tell the plot from trends in soil and light, as Papadakis's
    covariate does.
    """
    points = shapely.get_coordinates(shapely.centroid(plots_m))
    distances, nearest = KDTree(points).query(points, np.arange(2, min(2 * NEIGHBOURS + 1, len(points)) + 1))
    is_near = distances <= _AS_NEAR * distances[:, [NEIGHBOURS - 1]]
    weights = csr_array(
        (is_near[is_near] * 1.0, (is_near.nonzero()[0], nearest[is_near])), (len(points),) * 2
    )
    values = table.to_numpy(float)
    with np.errstate(invalid="ignore"):
        means = weights @ np.nan_to_num(values) / (weights @ np.isfinite(values))
    means[np.isnan(values).all(axis=1)] = np.nan
    return pd.DataFrame(means, table.index, table.columns).add_suffix("_near")


def _columns(tallies: Mapping[str, zonal.Tally]) -> dict[str, np.ndarray]:
    return {
        name if stat == "mean" else f"{name}_{stat}": values
        for name, tally in tallies.items()
        for stat, values in tally.result().items()
    }


def _on_raster(spectra: Spectra, plots: np.ndarray) -> np.ndarray:
    return shapely.area(clipped(plots, spectra.grid.footprint)) / shapely.area(plots)
