"""Labelled imagery: the one in-memory form that every label format is read into."""

from dataclasses import dataclass, field

import geopandas as gpd
import shapely

from skyleaf.sources.bands import BandChoice
from skyleaf.sources.raster import Raster


@dataclass(frozen=True)
class Sample:
    """One raster and its labels, all in the raster's map coordinates.

    `labels` has a row an object: `label` (its class name), `is_box` (only its box is known) and a valid
    polygon `geometry` that lies on the raster. `area` is the ground on which every object is labelled.
    Samples of one `group` are held out together. `subset` names the set that the sample came from, and
    `weight` is that set's share of training. `split` is 'train', 'val' or 'test' where the image lay in
    a subfolder of that name.
    """

    raster: Raster
    labels: gpd.GeoDataFrame
    area: shapely.Geometry
    group: str
    subset: str = ""
    weight: float = 1.0
    bands: BandChoice = None
    split: str = ""


@dataclass(frozen=True)
class Dataset:
    """Samples, their class names in order (without background), and notes on what was repaired or dropped."""

    samples: list[Sample]
    classes: tuple[str, ...]
    notes: list[str] = field(default_factory=list)
