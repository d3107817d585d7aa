"""Crowns pasted, with shadows, onto treeless ground: orchards and streets, which the open sets lack."""

import cv2
import numpy as np
from affine import Affine

from skyleaf.sources.grid import apply
from skyleaf.sources.windows import Window
from skyleaf.training.augment import log_uniform, random_turn, warp
from skyleaf.training.crown_views import View, Views, ring_areas

_LEAST_WIDTH_PX, _LEAST_FILL = 18, 0.55  # Small or ragged outlines are the ones most often wrong.
_SOILS = np.array([[205, 190, 165], [170, 140, 110], [140, 105, 80], [175, 170, 160], [150, 145, 110]])
_GRASSES = np.array([[110, 135, 75], [135, 150, 90], [85, 115, 70], [150, 150, 100]])


class Paster:
    """Makes simulated scenes from the whole crowns, and the tiles without crowns, that `views` holds."""

    def __init__(self, views: Views) -> None:
        self.views = views
        bare = views.shares * [not len(rings) for rings in views.rings]
        self._bare = bare / bare.sum() if bare.any() else None
        self._crowns = [
            (index, row)
            for index, (tile, rings) in enumerate(zip(views.tiles, views.rings, strict=True))
            for row in np.flatnonzero(
                ~tile.is_box
                & (
                    ring_areas(rings)
                    > _LEAST_FILL * np.ptp(rings, axis=1).max(axis=1).clip(_LEAST_WIDTH_PX) ** 2
                )
                & ((rings > 2) & (rings < np.subtract(tile.image.shape[1::-1], 2))).all(axis=(1, 2))
            )
        ]
        self._widths = np.sqrt([ring_areas(views.rings[index][row]) / 0.75 for index, row in self._crowns])
        self._shares = np.array([views.shares[index] / len(views.rings[index]) for index, _ in self._crowns])

    def __len__(self) -> int:
        return len(self._crowns)

    def draw(self, rng: np.random.Generator, side: int) -> View:
        in_town = self._bare is not None and rng.random() < 0.5
        if in_town:
            view = self.views.draw(rng, side, self._bare)
        else:
            ground = _ground(rng, side, _GRASSES if rng.random() < 0.35 else _SOILS)
            view = View(cv2.convertScaleAbs(ground, alpha=rng.uniform(0.65, 1)), np.ones((side, side), bool))
        for _ in range(rng.integers(3)):
            _add_lawn(view.image, rng)
        width = log_uniform(rng, 30, 115) if in_town else log_uniform(rng, 16, 95)
        in_rows = rng.random() < (0.15 if in_town else 0.6)
        centres, widths = (_rows if in_rows else _scatter)(rng, side, width)
        bushes = _bushes(rng, side) if in_town else []
        crowns = [self._cut(rng, *place) for place in (*bushes, *zip(widths, centres, strict=True))]
        _add_shadows(view.image, [ring for _, _, ring, _ in crowns], rng)
        tone = log_uniform(rng, 45, 145) * np.array([rng.uniform(0.82, 1.1), 1, rng.uniform(0.65, 1.1)])
        texture, sameness = rng.uniform(0.25, 1), rng.uniform(0.3, 1)
        for number, (image, corner, ring, label) in enumerate(crowns):
            mean = np.array(cv2.mean(image)[:3])
            colour = (sameness * tone + (1 - sameness) * mean * tone[1] / max(mean[1], 1)) * rng.uniform(
                0.85, 1.15
            )
            _blend(
                view.image,
                texture * image + (colour - texture * mean).astype(np.float32),
                corner,
                ring,
                rng.uniform(0.8, 2),
            )
            if number >= len(bushes):
                view.add(ring[None], np.array([label]), Window(0, 0, side, side))
        if not in_town and rng.random() < 0.5:  # As aerial surveys show orchards.
            view.image = cv2.GaussianBlur(view.image, (0, 0), rng.uniform(0.5, 2))
        return view

    def _cut(
        self, rng: np.random.Generator, width: float, centre: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """A crown of about this width: a patch, its corner and the ring in the view, and the class."""
        odds = self._shares * np.exp(-4 * np.log(self._widths / width) ** 2) + 1e-12
        choice = rng.choice(len(odds), p=odds / odds.sum())
        index, row = self._crowns[choice]
        tile, ring = self.views.tiles[index], self.views.rings[index][row]
        turn = random_turn(rng, width / self._widths[choice], any_angle=True)
        placed = Affine.translation(*centre) @ turn @ Affine.translation(*-ring.mean(axis=0))
        ring = apply(placed, ring)
        corner = np.floor(ring.min(axis=0)).astype(int) - 4
        size = np.ceil(ring.max(axis=0)).astype(int) + 4 - corner
        image = warp(tile.image, Affine.translation(*-corner) @ placed, *size)
        return image.astype(np.float32), corner, ring, tile.classes[row]


def _rows(rng: np.random.Generator, side: int, width: float) -> tuple[np.ndarray, np.ndarray]:
    lattice = np.mgrid[-16:17, -16:17].reshape(2, -1).T + rng.random(2)
    turn = Affine.rotation(rng.uniform(0, 180)) @ Affine.scale(rng.uniform(1, 2), rng.uniform(1.2, 2.6))
    centres = side / 2 + width * (apply(turn, lattice) + rng.normal(0, 0.06, lattice.shape))
    centres = centres[
        (abs(centres - side / 2) < (side + width) / 2).all(axis=1) & (rng.random(len(centres)) < 0.92)
    ]
    return centres, width * rng.uniform(0.75, 1.15, len(centres))


def _scatter(rng: np.random.Generator, side: int, width: float) -> tuple[np.ndarray, np.ndarray]:
    count = int(np.clip(rng.uniform(0.1, 0.8) * (side / width) ** 2, 2, 40))
    centres, widths = rng.uniform(0, side, (count, 2)), width * np.exp(rng.normal(0, 0.3, count))
    apart = np.linalg.norm(centres[:, None] - centres, axis=2) > 0.42 * (widths[:, None] + widths)
    free = (apart | np.tri(count, dtype=bool).T).all(axis=1)
    return centres[free], widths[free]


def _bushes(rng: np.random.Generator, side: int) -> list[tuple[float, np.ndarray]]:
    """The widths and centres of garden shrubs and of a hedge, which are no trees."""
    shrubs = [(rng.uniform(7, 17), rng.uniform(0, side, 2)) for _ in range(rng.integers(8))]
    width, start, angle = rng.uniform(9, 18), rng.uniform(0, side, 2), rng.uniform(0, 2 * np.pi)
    step = 0.55 * width * np.array([np.cos(angle), np.sin(angle)])
    return shrubs + [(width, start + count * step) for count in range(rng.integers(-8, 14))]


def _noise(rng: np.random.Generator, side: int, across: int, down: int) -> np.ndarray:
    coarse = rng.standard_normal((down, across), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _ground(rng: np.random.Generator, side: int, colours: np.ndarray) -> np.ndarray:
    """Mottled, sometimes furrowed, ground of one of these colours."""
    shade = sum(
        rng.uniform(0, 0.07) * _noise(rng, side, side // step, side // step) for step in (2, 6, 20, 64)
    )
    shade += rng.uniform(0, 0.06) * np.rot90(_noise(rng, side, side // 5, 3), int(rng.integers(2)))
    colour = rng.choice(colours) * rng.uniform(0.75, 1.15) * rng.uniform(0.95, 1.05, 3)
    return cv2.merge([cv2.convertScaleAbs(1 + shade, alpha=level) for level in colour])


def _add_lawn(image: np.ndarray, rng: np.random.Generator) -> None:
    """A flat green patch, so that neither green nor a pasted edge is enough to make a tree."""
    corners = rng.uniform(0, len(image), 2) + rng.normal(0, rng.uniform(15, 70), (rng.integers(4, 12), 2))
    hull = cv2.convexHull(corners.astype(np.float32))[:, 0]
    _blend(image, _ground(rng, len(image), _GRASSES), np.zeros(2, int), hull, rng.uniform(0.8, 4))


def _add_shadows(image: np.ndarray, rings: list[np.ndarray], rng: np.random.Generator) -> None:
    sun, shade = rng.normal(0, 0.25, 2), np.zeros(image.shape[:2], np.float32)
    for ring in rings:
        for reach in (0.4, 1):
            cv2.fillPoly(shade, [(ring + reach * sun * np.ptp(ring, axis=0).mean()).astype(np.int32)], 1)
    darkness = rng.uniform(0.25, 0.75) * np.array([1, 0.97, rng.uniform(0.75, 1)], np.float32)
    image[:] = image * (1 - cv2.GaussianBlur(shade, (0, 0), rng.uniform(1, 3))[..., None] * darkness)


def _blend(
    image: np.ndarray, patch: np.ndarray, corner: np.ndarray, ring: np.ndarray, feather: float
) -> None:
    """Lay the part of `patch` that lies in `ring` onto `image`, with a soft edge."""
    placed = Window(0, 0, *patch.shape[1::-1]).shifted(*corner)
    if (shown := placed.clipped(*image.shape[1::-1])).is_empty:
        return
    alpha = cv2.fillPoly(np.zeros(patch.shape[:2], np.float32), [(ring - corner).astype(np.int32)], 1)
    alpha = cv2.GaussianBlur(alpha, (0, 0), feather)[shown.within(placed)][..., None]
    target = image[shown.top : shown.bottom, shown.left : shown.right]
    target[:] = (target + alpha * (patch[shown.within(placed)].astype(np.float32) - target)).clip(1, 255)
