"""Simulated sick and dead trees for the health recipe, as the open sets hold few real ones.

Real healthy crowns are recoloured where they stand, and dead ones pasted or drawn. The same is done in
ways that make no sick tree (other greens, gaps, roofs, red soil), so that the change is no sign of one.
"""

from dataclasses import replace

import cv2
import numpy as np
import shapely
from affine import Affine

from skyleaf.scoring.pixels import UNKNOWN, paint
from skyleaf.sources.grid import apply
from skyleaf.training.augment import Variety, log_uniform, random_turn, warp
from skyleaf.training.chips import Chip, Chips
from skyleaf.training.presets import LIGHT
from skyleaf.training.tiles import Tile

CLASSES = ("dead", "sick", "healthy", "unsure")
DEAD, SICK, HEALTHY, UNSURE = range(4)
VARIETY = Variety(zoom=(0.7, 1.45), colour=0.55, blur=0.5)
_LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_GREY_CROWN = -0.05  # A crown this much less green than its neighbours may be dead: it is not taught.
_KINDS = {"sick": 0.38, "grey": 0.08, "snag": 0.11, "Dead": 0.1, "Alive": 0.05, "green": 0.14, "gap": 0.14}
Rng = np.random.Generator


class Simulated(Chips):
    """Chips of tiles labelled with CLASSES. `crops` are pictures of single crowns, dead and alive."""

    def __init__(self, tiles: list[Tile], crops: dict[str, list[np.ndarray]], on_labels: float) -> None:
        tiles = [_doubting_grey_crowns(tile) for tile in tiles]
        super().__init__(
            [_taught(tile) for tile in tiles], replace(LIGHT, batch=2, on_labels=on_labels), VARIETY
        )
        self._crowns = [shapely.bounds(tile.shapes[tile.classes == HEALTHY]) for tile in tiles]
        self._bare, self._crops = [not len(tile.shapes) for tile in tiles], crops

    def draw(self, rng: Rng) -> Chip:
        index, view = self.place(rng)
        chip = self.cut(index, view, rng)
        if rng.random() < 0.25 and not (chip.target % UNKNOWN).any():
            _redden_ground(chip, self._spots(index, view), rng)
        if rng.random() < 0.3:
            _add_roof(chip, rng)
        if not self._bare[index] and rng.random() < 0.7:
            spots = self._spots(index, view) if len(self._crowns[index]) else _anywhere(rng, len(chip.image))
            for x, y, width in rng.permutation(spots)[: rng.integers(1, 4)]:
                self._change(chip, round(x), round(y), min(width * log_uniform(rng, 0.5, 1.05), 64), rng)
        return self.finish(chip, rng)

    def _spots(self, index: int, view: Affine) -> np.ndarray:
        """The x, y and width of each healthy crown in a chip."""
        low, high = np.hsplit(self._crowns[index], 2)
        widths = np.sqrt((high - low).prod(axis=1) * abs(view.determinant))
        spots = np.column_stack([apply(view, (low + high) / 2), widths])
        return spots[((spots[:, :2] > 0) & (spots[:, :2] < self.preset.chip_px)).all(axis=1) & (widths > 8)]

    def _change(self, chip: Chip, x: int, y: int, width: float, rng: Rng) -> None:
        reach = int(0.7 * width) + 2
        place = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        image, target = chip.image[place].astype(np.float32), chip.target[place]
        middle = (x - place[1].start, y - place[0].start)
        blob = _blob(target.shape, middle, width, rng)
        inside = blob > 0.5
        if inside.sum() < 20 or target[inside].any() or _greenness(image[inside].mean(axis=0)) < 0.02:
            return
        kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
        if kind == "gap":
            changed, alpha = (
                _recoloured(image, blob, _colour("grey", rng), rng)[0] * rng.uniform(0.3, 0.65),
                blob,
            )
        elif kind == "snag":
            changed, alpha = _snag(image, middle, width, rng)
        elif kind in self._crops:
            changed, alpha = _pasted(self._crops[kind], target.shape, middle, width, rng), blob
        else:
            changed, alpha = _recoloured(image, blob, _colour(kind, rng), rng)
        chip.image[place] = (image + alpha[..., None] * (changed - image)).clip(1, 255)
        if kind not in ("Alive", "green", "gap"):
            target[inside] = 1 + (SICK if kind == "sick" else DEAD)


def _doubting_grey_crowns(tile: Tile) -> Tile:
    rows = np.flatnonzero(tile.classes == HEALTHY)
    if not len(rows):
        return tile
    middles = shapely.get_coordinates(shapely.centroid(tile.shapes[rows])).astype(int)
    x, y = middles.clip(0, np.subtract(tile.valid.shape[::-1], 1)).T
    green, classes = _greenness(cv2.blur(tile.image, (7, 7))[y, x].astype(float)), tile.classes.copy()
    classes[rows[(green < 0.01) & (green - np.median(green) < _GREY_CROWN)]] = UNSURE
    return replace(tile, classes=classes)


def _taught(tile: Tile) -> Tile:
    doubted = tile.classes != HEALTHY
    cover = paint(
        tile.shapes[doubted], (tile.classes[doubted] == UNSURE) * 1, tile.is_box[doubted], tile.valid.shape
    )
    kept = tile.classes <= SICK
    known = tile.known & (cover % UNKNOWN == 0)
    return replace(
        tile, known=known, shapes=tile.shapes[kept], classes=tile.classes[kept], is_box=tile.is_box[kept]
    )


def _greenness(rgb: np.ndarray) -> np.ndarray:
    return (2 * rgb[..., 1] - rgb[..., 0] - rgb[..., 2]) / (rgb.sum(axis=-1) + 1)


def _anywhere(rng: Rng, side: int) -> np.ndarray:
    return np.column_stack([rng.uniform(0, side, (3, 2)), [log_uniform(rng, 9, 55) for _ in range(3)]])


def _noise(size: tuple[int, ...], grain_px: float, rng: Rng) -> np.ndarray:
    coarse = rng.standard_normal([2 + int(side / grain_px) for side in size], np.float32)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


def _blob(size: tuple[int, ...], middle: tuple[int, int], width: float, rng: Rng) -> np.ndarray:
    """A ragged disc: 1 inside, and 0 outside."""
    y, x = np.indices(size, np.float32)
    stretch = log_uniform(rng, 0.72, 1.4)
    radius = np.hypot((x - middle[0]) * stretch, (y - middle[1]) / stretch) / (width / 2)
    radius += 0.12 * _noise(size, width / 4, rng) + 0.07 * _noise(size, 2, rng)
    return (0.5 + (1 - radius) / rng.uniform(0.15, 0.6)).clip(0, 1)


def _colour(kind: str, rng: Rng) -> np.ndarray:
    """Red and blue, as shares of green."""
    if kind == "sick":
        red = 1.07 + 0.65 * rng.random() ** 1.6
        return np.array([red, 1, rng.uniform(0.55 if red > 1.2 else 0.75, 0.97)])
    if kind == "grey":
        return np.array([rng.uniform(1, 1.1), 1, rng.uniform(0.88, 1.08)])
    return np.array([rng.uniform(0.7, 0.97), 1, rng.uniform(0.35, 0.72)])


def _recoloured(
    image: np.ndarray, blob: np.ndarray, colour: np.ndarray, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """The crown's own shading in a new colour, with finer grain; deep shade and a few tufts stay."""
    light = image @ _LUMA
    usual = light[blob > 0.5].mean()
    grain = 1 + rng.uniform(0, 0.14) * _noise(blob.shape, 1.3, rng)
    shaded = (usual + rng.uniform(0.6, 1.1) * (light - usual)) * grain * log_uniform(rng, 0.8, 1.3)
    tufts = (1 - rng.uniform(0, 0.4) * _noise(blob.shape, 3, rng).clip(0)).clip(0, 1)
    alpha = blob * tufts * (1.5 * light / usual - 0.2).clip(0.2, 1)
    return shaded[..., None] * (colour / (colour @ _LUMA)), alpha


def _snag(
    image: np.ndarray, middle: tuple[int, int], width: float, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """Bare pale branches, spreading from a stem."""
    fine = np.zeros(np.multiply(image.shape[:2], 3), np.uint8)
    stem = 3 * (middle + rng.normal(0, width / 9, 2))
    for _ in range(rng.integers(6, 22)):
        tip = 3 * (
            middle + width / 2 * rng.uniform(0.5, 1.05) * np.cos(rng.uniform(0, 6.28) - np.array([0, 1.57]))
        )
        fork = stem + rng.uniform(0.3, 0.7) * (tip - stem) + rng.normal(0, width / 8, 2)
        twig = tip + rng.normal(0, width / 3, 2)
        lines = [np.int32([stem, fork, tip]), np.int32([fork, twig])]
        cv2.polylines(
            fine, lines, False, int(rng.integers(130, 256)), int(rng.choice([1, 1, 2])), cv2.LINE_AA
        )
    alpha = cv2.resize(fine, image.shape[1::-1], interpolation=cv2.INTER_AREA) / 255
    alpha = alpha + rng.uniform(0, 0.8) * cv2.GaussianBlur(alpha, (0, 0), 2)
    light = min(235, (image @ _LUMA).mean() * rng.uniform(1.25, 1.9))
    return light * _colour("grey", rng) * (1 + 0.15 * _noise(alpha.shape, 2, rng))[..., None], alpha.clip(
        0, 1
    )


def _pasted(
    crops: list[np.ndarray], size: tuple[int, ...], middle: tuple[int, int], width: float, rng: Rng
) -> np.ndarray:
    side = int(1.2 * width)
    crop = cv2.resize(crops[rng.integers(len(crops))], (side, side), interpolation=cv2.INTER_AREA)
    crop = cv2.copyMakeBorder(crop, *[side] * 4, cv2.BORDER_REFLECT)
    view = Affine.translation(*middle) @ random_turn(rng, 1) @ Affine.translation(-1.5 * side, -1.5 * side)
    return warp(crop, view, *size[::-1]) * rng.uniform(0.7, 1)


def _redden_ground(chip: Chip, crowns: np.ndarray, rng: Rng) -> None:
    """Turn all that is neither green nor a crown red-brown: soil, rock, roads and roofs."""
    image = chip.image.astype(np.float32)
    alpha = (1 - _greenness(cv2.blur(image, (3, 3))) / 0.04).clip(0, 1)
    for x, y, width in crowns.astype(int).tolist():
        cv2.circle(alpha, (x, y), width // 2, 0, -1)
    colour, alpha = _colour("sick", rng), cv2.blur(alpha, (3, 3))[..., None]
    changed = (image @ _LUMA)[..., None] * (colour / (colour @ _LUMA))
    chip.image[:] = (image + alpha * (changed - image)).clip(0, 255)


def _add_roof(chip: Chip, rng: Rng) -> None:
    """A gabled roof of red or grey tiles, with its shadow, chimneys and windows."""
    side = len(chip.image)
    size = np.array([log_uniform(rng, 14, 75), log_uniform(rng, 12, 50)])
    view = Affine.translation(*rng.uniform(0, side, 2)) @ Affine.rotation(rng.uniform(0, 360))
    height, width = size.astype(int)
    shade = 1 + rng.uniform(0.01, 0.07) * _noise((height, width), rng.uniform(1.5, 8), rng)
    shade[:, : width // 2] *= rng.uniform(0.55, 1)
    shade[:: rng.integers(2, 6)] *= rng.uniform(0.88, 1)
    colour = _colour(rng.choice(["sick", "sick", "grey"]), rng)
    roof = (shade[..., None] * colour / (colour @ _LUMA) * rng.uniform(70, 190)).clip(1, 255).astype(np.uint8)
    for row, column in rng.integers(0, (height, width), (rng.integers(6), 2)):
        roof[row : row + rng.integers(2, 7), column : column + rng.integers(2, 7)] = rng.integers(30, 240)
    solid = np.full((height, width), 255, np.uint8)
    alpha = warp(solid, view, side, side)[..., None] / np.float32(255)
    shadow = warp(solid, Affine.translation(*rng.normal(0, 4, 2)) @ view, side, side)[..., None]
    if not chip.target[alpha[..., 0] > 0].any():
        chip.image[:] = (
            chip.image * (1 - alpha) * (1 - shadow / np.float32(450)) + warp(roof, view, side, side)
        ).clip(0, 255)
