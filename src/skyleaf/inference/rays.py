"""Decoding the default crown network.

Each cell of 8 x 8 pixels gives a logit for each class, and the crown that it lies in: the offset to its
centre, in mean radii, and the logarithms of 32 radii, in units of 16 pixels. Two finer maps hold the
logits of a pixel being crown (which only helps training) and being on an outline.
"""

import cv2
import numpy as np
import shapely

from skyleaf.inference.found import Found, suppress
from skyleaf.inference.model import Card
from skyleaf.inference.runtime import Network

STRIDE, MAP_STRIDE, RAYS, UNIT_PX = 8, 4, 32, 16
LOG_RADIUS_RANGE = (-3.0, 3.5)
_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)
_AROUND = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)]).T
_DOUBT = 0.25  # The SD of a radius, in mean radii.
_TRIALS = np.linspace(-2.5, 2.5, 17, dtype=np.float32)
_SIZE_POWER = 0.3  # Scores grow with the radius: bushes and branches look like crowns, but are no trees.
_LOG_FULL_SIZE = 1.5  # Beyond this radius they grow no more, or a faint guess at a whole wood would pass.
_LEEWAY = 0.75
_AGREEMENT = 0.5  # Cells whose centres lie within this many radii speak of one crown.


def both_ways(network: Network, image: np.ndarray) -> list[np.ndarray]:
    """The mean of the outputs for an image and for the image turned half round.

    The two meet the network's strides differently, so the mean depends less on where the tile grid falls.
    """
    logits, shape, maps = (output[:, ::-1, ::-1] for output in network(cv2.flip(image, -1)))
    turned_back = logits, np.concatenate([-shape[:2], np.roll(shape[2:], RAYS // 2, axis=0)]), maps
    return [(upright + other) / 2 for upright, other in zip(network(image), turned_back, strict=True)]


def crowns_at(shape: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres (..., 2) and radii (..., RAYS), in pixels, that these cells of the shape output give."""
    values = np.moveaxis(shape, 0, -1)[rows, columns]
    radii = UNIT_PX * np.exp(values[..., 2:].clip(*LOG_RADIUS_RANGE))
    cells = (np.stack([columns, rows], axis=-1) + 0.5) * STRIDE
    return cells + values[..., :2] * radii.mean(axis=-1, keepdims=True), radii


def outline_points(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The ends of the rays, (..., RAYS, 2)."""
    return centres[..., None, :] + radii[..., None] * DIRECTIONS


def snapped(centres: np.ndarray, radii: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Radii moved to where the maps put the crown's edge; where they show none, the radii stay.

    Each is the mean of positions along its ray, weighted by nearness to the first guess and by the odds
    of an outline there. A ray that would move alone has met another crown, so it follows its neighbours.
    """
    if not len(radii):
        return radii
    spread = _DOUBT * radii.mean(axis=1)[:, None, None]
    trials = np.maximum(radii[..., None] + spread * _TRIALS, 1).astype(np.float32)
    x, y = (
        (centres[:, axis, None, None] + trials * DIRECTIONS[:, axis, None]) / MAP_STRIDE - 0.5
        for axis in (0, 1)
    )
    where = [values.reshape(len(radii), -1).astype(np.float32) for values in (x, y)]
    edge = _sigmoid(cv2.remap(maps[1], *where, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    weights = np.exp(-(_TRIALS**2) / 2) * edge.reshape(trials.shape) ** 4 + 1e-20
    moves = (weights * trials).sum(axis=2) / weights.sum(axis=2) - radii
    return np.maximum(radii + np.median([np.roll(moves, turn, axis=1) for turn in (-1, 0, 1)], axis=0), 1)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def decode(outputs: list[np.ndarray], card: Card, threshold: float) -> Found:
    """Crowns in the window's pixels. Each is the mean of the cells that agree on it, which steadies it."""
    logits, shape, maps = outputs
    size = np.exp(_SIZE_POWER * shape[2:].mean(axis=0).clip(LOG_RADIUS_RANGE[0], _LOG_FULL_SIZE))
    likelihood = _sigmoid(logits.max(axis=0)) * size
    likelihood /= (1 + likelihood**8) ** (1 / 8)  # Stays under 1 without making ties.
    rows, columns = np.nonzero(likelihood >= max(threshold, 0.01))
    near_rows = (rows[:, None] + _AROUND[0]).clip(0, likelihood.shape[0] - 1)
    near_columns = (columns[:, None] + _AROUND[1]).clip(0, likelihood.shape[1] - 1)
    centres, radii = crowns_at(shape, near_rows, near_columns)
    gaps = np.linalg.norm(centres - centres[:, 4:5], axis=-1)
    votes = likelihood[near_rows, near_columns] * (gaps < _AGREEMENT * radii[:, 4:5].mean(axis=-1))
    peak = votes[:, 4] >= votes.max(axis=1)
    weights = votes[peak, :, None] ** 2 / (votes[peak, :, None] ** 2).sum(axis=1, keepdims=True)
    centres, radii = (centres[peak] * weights).sum(axis=1), (radii[peak] * weights).sum(axis=1)
    points = outline_points(centres, radii)
    scores = votes[peak, 4].astype(float)
    kept = suppress(np.hstack([points.min(axis=1), points.max(axis=1)]), scores, _LEEWAY)
    classes = logits[:, rows[peak], columns[peak]].argmax(axis=0)
    points = outline_points(centres[kept], card.outline_scale * snapped(centres[kept], radii[kept], maps))
    return Found(shapely.polygons(points), scores[kept], classes[kept])
