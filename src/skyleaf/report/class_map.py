"""A class map as a cloud-optimised GeoTIFF, written tile by tile, and as pictures."""

import colorsys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.errors import RasterioError
from rasterio.io import DatasetWriter

from skyleaf.inference.class_task import TileClasses, thumbnail_window
from skyleaf.quiet import ignoring
from skyleaf.report import pictures
from skyleaf.report.styles import style_class_map
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import Window

BACKGROUND = "background"
_YIELD_COLOURS = {"high": "yellow", "mid": "red", "low": "green"}  # As the rice yield paper draws them.
_COLOURS = pictures.CLASS_COLOURS | {"green": (0, 200, 0)}
_CACHE_BYTES = 64 << 20
_GOLDEN = 0.381966


def palette(classes: Sequence[str]) -> np.ndarray:
    """A colour for every byte, (256, 3): black for the background, then each class's."""
    colours = [(0, 0, 0), *(_COLOURS[name] for name in _colour_names(classes))]
    more = [colorsys.hsv_to_rgb(index * _GOLDEN % 1, 0.6, 255 - 40 * (index % 3)) for index in range(256)]
    return np.array([*colours, *more[len(colours) :]], np.uint8)


def legend(classes: Sequence[str]) -> str:
    names = _colour_names(classes)
    words = ", ".join(f"{label} in {name}" for label, name in zip(classes, names, strict=False))
    return words if len(names) == len(classes) else f"{words}, and the rest in paler colours"


def tinted(image: np.ndarray, classes: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Imagery with the classes laid over it; the background, and 255, stay clear."""
    mixed = cv2.addWeighted(image, 0.45, colours[classes], 0.55, 0)
    return np.where(((classes > 0) & (classes < 255))[..., None], mixed, image)


class MapWriter:
    """One raster's map. It counts the `pixels` of each class, and paints an `overview`."""

    def __init__(self, file: DatasetWriter, scene: Scene, classes: Sequence[str]) -> None:
        self._file, self._scene, self._colours = file, scene, palette(classes)
        whole = thumbnail_window(scene, Window(0, 0, file.width, file.height))
        self.overview = np.zeros((whole.height, whole.width, 3), np.uint8)
        self.pixels = np.zeros(1 + len(classes), np.int64)

    def add(self, core: Window, tile: TileClasses) -> None:
        where = ((core.top, core.bottom), (core.left, core.right))
        self._file.write(tile.classes, 1, window=where)
        self._file.write_mask(tile.valid, window=where)
        counts = cv2.calcHist([tile.classes], [0], tile.valid.view(np.uint8), [256], [0, 256])
        self.pixels += counts.ravel()[: len(self.pixels)].astype(np.int64)
        if not (small := thumbnail_window(self._scene, core)).is_empty:
            classes = cv2.resize(tile.classes, (small.width, small.height), interpolation=cv2.INTER_NEAREST)
            place = np.s_[small.top : small.bottom, small.left : small.right]
            self.overview[place] = tinted(tile.thumbnail, classes, self._colours)


@contextmanager
def writing_map(path: Path, scene: Scene, classes: Sequence[str]) -> Iterator[MapWriter]:
    """Write on the raster's own grid. Pixels without data are 0 too, and are masked."""
    grid, draft = scene.raster.grid, path.with_suffix(".draft")
    profile = {"driver": "GTiff", "width": grid.width, "height": grid.height, "count": 1, "dtype": "uint8"}
    profile |= {"tiled": True, "compress": "packbits", "bigtiff": "yes", "sparse_ok": True}
    if scene.raster.georeferenced:
        profile |= {"crs": grid.crs and grid.crs.to_wkt(), "transform": grid.transform}
    settings = rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=_CACHE_BYTES)
    try:
        with settings, ignoring("Dataset has no geotransform|The given matrix"):
            with rasterio.open(draft, "w", **profile) as file:
                file.write_colormap(
                    1, dict(enumerate(map(tuple, palette(classes)[: len(classes) + 1].tolist())))
                )
                file.update_tags(
                    **{f"CLASS_{index}": name for index, name in enumerate([BACKGROUND, *classes])}
                )
                file.write_mask(np.zeros((1, 1), bool), window=((0, 1), (0, 1)))
                yield MapWriter(file, scene, classes)
            with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):  # The threads that read have put back GDAL's own.
                rasterio.shutil.copy(
                    draft, path, driver="COG", compress="deflate", resampling="nearest", bigtiff="if_safer"
                )
    except RasterioError as error:
        raise OSError(f"{path}: could not be written ({error}); check the free space on its disk.") from error
    finally:
        draft.unlink(missing_ok=True)
    style_class_map(path, classes)


def _colour_names(classes: Sequence[str]) -> list[str]:
    if all(name in _YIELD_COLOURS for name in classes):
        return [_YIELD_COLOURS[name] for name in classes]
    return list(_COLOURS)[: len(classes)]
