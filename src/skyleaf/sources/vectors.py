"""The one reader of vector files: GeoPackage, Shapefile, GeoJSON, KML and GPX."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from affine import Affine
from pyogrio.errors import DataLayerError, DataSourceError

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.quiet import ignoring
from skyleaf.sources.geometry import extent, polygonal, repaired
from skyleaf.sources.georeference import PHOTO_TRANSFORM
from skyleaf.sources.grid import Grid, moved, reproject
from skyleaf.sources.names import PLOT_NAMES
from skyleaf.sources.tables import first_column, id_texts
from skyleaf.sources.text import encoding_of

SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".kmz", ".gpx", ".fgb", ".zip")
MAX_FEATURES = 5_000_000
MAX_VERTICES = 200_000_000
DEGREES = pyproj.CRS(4326)

_LAYER_MARK = "|layername="
_ID_COLUMNS = (*PLOT_NAMES, "小区", "编号", "id", "name")
_KML_STYLE = ["timestamp", "begin", "end", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder"]


def read_layer(path: PathLike, grid: Grid | None = None, *, prefer: Sequence[str] = ()) -> gpd.GeoDataFrame:
    """A file's features, valid and not empty; with a `grid`, in its coordinates (they must overlap it).

    Of several layers, the one read is that named as QGIS does (`a.gpkg|layername=b`), else the first of
    `prefer` that exists.
    """
    return on_grid(read_features(path, prefer), grid, path)


def on_grid(layer: gpd.GeoDataFrame, grid: Grid | None, source: PathLike) -> gpd.GeoDataFrame:
    """A layer's features, valid and not empty, in a grid's coordinates if there is one."""
    geometries, crs = layer.geometry.to_numpy(), layer.crs
    if grid is not None:
        placed = place(geometries, crs, grid)
        require_overlap(source, geometries, crs, placed, grid)
        geometries, crs = placed, grid.crs
    columns = pd.DataFrame(layer.drop(columns="geometry"))
    layer = gpd.GeoDataFrame(columns, geometry=gpd.array.from_shapely(repaired(geometries), crs))
    return layer[~layer.is_empty].reset_index(drop=True)


def read_plots(path: PathLike, grid: Grid | None = None) -> gpd.GeoDataFrame:
    """Plot outlines, not clipped, with all their columns and a first one of unique text, `plot_id`."""
    layer = read_layer(path, grid, prefer=["plots"])
    layer["geometry"] = gpd.array.from_shapely(polygonal(layer.geometry.to_numpy()), layer.crs)
    layer = layer[~layer.is_empty].reset_index(drop=True)
    if layer.empty:
        raise SkyleafError(f"{path}: holds no polygons; draw each plot as a polygon, not a point or a line.")
    ids = _plot_ids(layer)
    for column in [name for name in layer.columns if name.lower() == "plot_id"]:
        same = id_texts(layer[column]) == ids
        layer = layer.drop(columns=column) if same else layer.rename(columns={column: f"{column}_in_file"})
    layer.insert(0, "plot_id", ids)
    return layer


def read_features(path: PathLike, prefer: Sequence[str] = ()) -> gpd.GeoDataFrame:
    """A file's features as they are stored. The CRS is None where it is missing or cannot be true."""
    file, names = _file(path), _chosen_layers(path, prefer)
    with _reading(path):
        parts = [_read(file, name) for name in names]
    layer = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
    if len(layer) > MAX_FEATURES or shapely.get_num_coordinates(layer.geometry.array).sum() > MAX_VERTICES:
        raise SkyleafError(
            f"{path}: is over the limit of {MAX_FEATURES:,} features or {MAX_VERTICES:,} vertices; split it."
        )
    if file.suffix.lower() in (".kml", ".kmz"):
        layer = layer.drop(columns=_KML_STYLE, errors="ignore")
        layer = layer.drop(
            columns=[name for name in layer if name != "geometry" and layer[name].isna().all()]
        )
    # GeoJSON that names no CRS is read as degrees, whatever it holds.
    if layer.crs and (
        _is_undefined(layer.crs) or (layer.crs.is_geographic and not _in_degrees(layer.geometry))
    ):
        layer = layer.set_crs(None, allow_override=True)
    return layer


def layer_names(path: PathLike) -> list[str]:
    """The layers of a file that have geometry."""
    with _reading(path):
        return [name for name, kind in pyogrio.list_layers(_file(path)) if kind]


def without_layer(path: PathLike) -> Path:
    """The file of a path that may name a layer too."""
    return Path(str(path).partition(_LAYER_MARK)[0])


def place(geometries: np.ndarray, crs: pyproj.CRS | None, grid: Grid) -> np.ndarray:
    """Geometries in a grid's coordinates.

    Those without a CRS are in the grid's own, or else in degrees. On a plain photo, y is the row or,
    as QGIS has it, minus the row.
    """
    if grid.transform == PHOTO_TRANSFORM:
        left, bottom, right, top = shapely.total_bounds(geometries) if len(geometries) else np.zeros(4)
        if (
            crs
            and crs.is_geographic
            and max(right - left, top - bottom) < 1
            and shapely.area(geometries).any()
        ):
            return np.full(len(geometries), shapely.Polygon())
        return moved(geometries, Affine.scale(1, -1)) if top + bottom > 0 else geometries
    if crs is None and _in_degrees(geometries) and not touching(geometries, grid).any():
        crs = DEGREES
    try:
        return reproject(geometries, crs, grid.crs)
    except pyproj.exceptions.ProjError:
        return geometries  # A site's own grid has no tie to any other, so only its numbers can be compared.


def touching(geometries: np.ndarray, grid: Grid) -> np.ndarray:
    """Which geometries, valid or not, have bounds that meet those of a grid."""
    left, bottom, right, top = grid.footprint.bounds
    bounds = shapely.bounds(geometries).reshape(-1, 4)
    meets = (bounds[:, :2] <= (right, top)) & (bounds[:, 2:] >= (left, bottom))
    return meets.all(axis=1) & np.isfinite(bounds).all(axis=1)


def require_overlap(
    path: PathLike, stored: np.ndarray, crs: pyproj.CRS | None, placed: np.ndarray, grid: Grid
) -> None:
    """Refuse features of which none, once `placed`, lies on the grid."""
    if shapely.get_num_coordinates(stored).any() and not touching(placed, grid).any():
        there = extent(reproject(grid.footprint, grid.crs, crs) if _tied(grid.crs, crs) else grid.footprint)
        shown = crs if _tied(grid.crs, crs) else grid.crs
        raise SkyleafError(
            f"{path}: does not overlap the raster: it spans {extent(stored)} ({_crs_name(crs)}) and the "
            f"raster {there} ({_crs_name(shown)}); check that it is for this site, and that its CRS is right."
        )


def _read(file: Path, name: str) -> gpd.GeoDataFrame:
    read = partial(pyogrio.read_dataframe, file, name, on_invalid="fix", max_features=MAX_FEATURES + 1)
    layer = read()
    if (
        file.suffix.lower() not in (".shp", ".zip")
        or pyogrio.read_info(file, name)["encoding"] != "ISO-8859-1"
    ):
        return layer
    # The Shapefile does not state its encoding, so its text was passed through byte for byte.
    words = {*layer.columns, *layer.select_dtypes(["object", "string"]).to_numpy().ravel()}
    text = " ".join(sorted(word for word in words if isinstance(word, str) and not word.isascii()))
    return read(encoding=encoding_of(text.encode("latin-1", "replace"))) if text else layer


def _plot_ids(layer: gpd.GeoDataFrame) -> list[str]:
    for column in filter(None, (first_column(layer, [name]) for name in _ID_COLUMNS)):
        ids = id_texts(layer[column])
        if all(ids) and len(set(ids)) == len(ids):
            return ids
    return id_texts(range(1, len(layer) + 1))


def _file(path: PathLike) -> Path:
    file = without_layer(path)
    if not file.is_file():
        raise SkyleafError(f"{file}: no such file; check the path.")
    if file.suffix.lower() not in SUFFIXES:
        raise SkyleafError(f"{file}: is not a GeoPackage, Shapefile (.shp), GeoJSON or KML; save it as one.")
    return file.resolve()


def _chosen_layers(path: PathLike, prefer: Sequence[str]) -> list[str]:
    names, asked = layer_names(path), str(path).partition(_LAYER_MARK)[2]
    suffix = without_layer(path).suffix.lower()
    if not names:
        raise SkyleafError(f"{path}: holds no layer of shapes; export it again.")
    if not asked and (len(names) == 1 or suffix in (".kml", ".kmz")):
        return names  # The layers of a KML file are only its folders.
    wanted = [asked] if asked else [*prefer, "waypoints"]
    if found := [name for want in wanted for name in names if name.casefold() == want.casefold()]:
        return found[:1]
    raise SkyleafError(
        f"{path}: holds the layers {', '.join(names)}; name one, as in "
        f'"{without_layer(path).name}{_LAYER_MARK}{names[0]}".'
    )


@contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        with ignoring("Non closed ring|Measured|Several features|.*invalid winding|invalid value"):
            yield
    except (
        DataSourceError,
        DataLayerError,
        ValueError,
        shapely.errors.ShapelyError,
        pyproj.exceptions.CRSError,
    ) as error:
        cause = " ".join(str(error).split(";")[0].split())
        raise SkyleafError(
            f"{path}: cannot be read as a vector file ({cause}); export it again, and keep a Shapefile's "
            ".shx, .dbf and .prj beside it."
        ) from error


def _in_degrees(geometries: np.ndarray) -> bool:
    return not (np.abs(shapely.bounds(geometries).reshape(-1, 4)) > (360, 90, 360, 90)).any()


def _is_undefined(crs: pyproj.CRS) -> bool:
    return crs.name.startswith("Undefined")


def _tied(first: pyproj.CRS | None, second: pyproj.CRS | None) -> bool:
    return bool(first and second and first.geodetic_crs and second.geodetic_crs)


def _crs_name(crs: pyproj.CRS | None) -> str:
    return crs.name if crs else "no CRS"
