"""Cutting labelled ground into images or tiles, and sharing them between training, validation and test."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
from affine import Affine

from skyleaf.errors import SkyleafError
from skyleaf.sources.dataset import Sample
from skyleaf.sources.geometry import clipped, repaired
from skyleaf.sources.grid import Grid
from skyleaf.sources.scene import Scene
from skyleaf.sources.windows import Window, cover

SPLITS = ("train", "val", "test")
MAX_IMAGE_PX = 10_000
MAX_TILES = 200_000
_LEAST_GROUND = 0.1
_ENOUGH_GROUPS = 5


@dataclass(frozen=True)
class Piece:
    """A window of a sample, with the `labels` and labelled `ground` in it, in the window's own pixels."""

    name: str
    scene: Scene
    window: Window
    labels: gpd.GeoDataFrame
    ground: shapely.Geometry
    group: str
    split: str

    @property
    def size(self) -> tuple[int, int]:
        return self.window.width, self.window.height

    @property
    def grid(self) -> Grid:
        transform = self.scene.grid.transform @ Affine.translation(*self.window[:2])
        return Grid(*self.size, transform, self.scene.grid.ground)

    def image(self) -> np.ndarray:
        """RGB bytes, black on unlabelled ground, so that no trainer learns that its trees are not trees."""
        image = self.scene.read(self.window).image
        if self.ground.area < self.window.width * self.window.height - 0.5:
            shown = [self.ground, *self.labels.geometry]
            image *= rasterio.features.rasterize(shown, image.shape[:2], all_touched=True, dtype="uint8")[
                ..., None
            ]
        return image


def cut(samples: Sequence[Sample], tile_px: int | None) -> list[Piece]:
    """Each sample whole, or as those of its tiles that hold labelled ground, strip by strip."""
    pieces: list[Piece] = []
    for name, sample in zip(_unique_names(samples), samples, strict=True):
        pieces += _pieces(name, sample, tile_px)
        sample.raster.close()
    return pieces


def parse_split(text: str) -> list[float]:
    """The shares of text such as '7:2:1'."""
    if not re.fullmatch(r"\d{1,6}(\.\d+)?(:\d{1,6}(\.\d+)?){1,2}", text) or not float(text.split(":")[0]):
        raise SkyleafError(
            f"--split {text}: give the shares of training, validation and test, such as 7:2:1."
        )
    shares = [float(share) for share in text.split(":")]
    return [share / sum(shares) for share in shares]


def split(pieces: Sequence[Piece], shares: Sequence[float], at_random: bool, seed: int) -> list[Piece]:
    """Share out whole groups or, where there are too few, one block of adjoining tiles to each part."""
    random = np.random.default_rng(seed)
    groups: dict[str, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(piece.name if at_random else piece.group, []).append(piece)
    units = [groups[name] for name in random.permutation(list(groups))]
    parts = [(name, share) for name, share in zip(SPLITS, shares, strict=False) if share]
    if len(units) < _ENOUGH_GROUPS:
        units = [[piece] for unit in units for piece in unit]
    if len(units) < len(parts):
        raise SkyleafError(
            f"--split: there are only {len(units)} image(s) or tile(s) to share out; give a smaller --tile."
        )
    done, start, shared = np.cumsum([len(unit) for unit in units]) / len(pieces), 0, []
    for index, ((name, _), due) in enumerate(
        zip(parts, np.cumsum([share for _, share in parts]), strict=True)
    ):
        end = int(np.clip(np.abs(done - due).argmin() + 1, start + 1, len(units) - len(parts) + index + 1))
        shared += [replace(piece, split=name) for unit in units[start:end] for piece in unit]
        start = end
    return shared


def _pieces(name: str, sample: Sample, tile_px: int | None) -> Iterator[Piece]:
    scene = Scene(sample.raster, choice=sample.bands)
    labels = sample.labels[sample.labels.intersects(sample.area)]
    shapes, ground = (
        repaired(scene.grid.to_pixels(labels.geometry.to_numpy())),
        scene.grid.to_pixels(sample.area).buffer(0),
    )
    table, index = labels.drop(columns="geometry"), shapely.STRtree(shapes)
    for window in _windows(scene, ground, tile_px):
        frame, rows = shapely.box(*window), np.sort(index.query(shapely.box(*window)))
        inside, there = clipped(shapes[rows], frame), clipped(np.array([ground]), frame)[0]
        keep = shapely.area(inside) >= np.minimum(1, shapely.area(shapes[rows]) / 2)
        if there.is_empty or (tile_px and not keep.any() and not _worth_keeping(scene, window, there)):
            continue
        there, *inside = shapely.transform(
            [there, *inside[keep]], lambda points, corner=window[:2]: points - corner
        )
        found = gpd.GeoDataFrame(table.iloc[rows[keep]].reset_index(drop=True), geometry=list(inside))
        title = f"{name}_{window.left}_{window.top}" if tile_px else name
        yield Piece(title, scene, window, found, there, sample.group, sample.split)


def _windows(scene: Scene, ground: shapely.Geometry, tile_px: int | None) -> list[Window]:
    """Tiles overhang the raster rather than shrink: a trainer would stretch a small one."""
    width, height = scene.grid.width, scene.grid.height
    if not tile_px:
        if max(width, height) > MAX_IMAGE_PX:
            raise SkyleafError(
                f"{scene.raster.name}: has {width:,} x {height:,} pixels, over the limit of {MAX_IMAGE_PX:,} "
                "a side for one image; cut it with --tile 640."
            )
        return [Window(0, 0, width, height)]
    if width * height > MAX_TILES * tile_px**2:
        raise SkyleafError(
            f"{scene.raster.name}: would make over {MAX_TILES:,} tiles, the limit; give a larger --tile."
        )
    shapely.prepare(ground)
    windows = [
        Window(left, top, left + tile_px, top + tile_px)
        for left, top, _, _ in cover(width, height, tile_px, tile_px)
    ]
    windows = [window for window in windows if ground.intersects(shapely.box(*window))]
    return sorted(windows) if width > height else windows


def _worth_keeping(scene: Scene, window: Window, ground: shapely.Geometry) -> bool:
    """Whether a tile with no objects shows enough real ground to teach that."""
    return (
        ground.area >= _LEAST_GROUND * window.width * window.height
        and scene.read(window).valid.mean() >= _LEAST_GROUND
    )


def _unique_names(samples: Sequence[Sample]) -> list[str]:
    stems = [PurePath(sample.raster.name).stem for sample in samples]
    uses = Counter(stem.casefold() for stem in stems)
    return [
        stem if uses[stem.casefold()] == 1 else f"{stem}-{number}" for number, stem in enumerate(stems, 1)
    ]
