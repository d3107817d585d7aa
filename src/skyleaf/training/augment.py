"""Random views of training imagery: position, scale, turn, colour and sharpness."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from affine import Affine


@dataclass(frozen=True)
class Variety:
    """How far views stray: the range of zoom, the strength (0 to 1) of colour changes and of blur, and
    the shares of views that are made by pasting crowns onto other ground, that borrow another forest's
    tones, and that lie partly in shade."""

    zoom: tuple[float, float]
    colour: float
    blur: float
    pasted: float = 0.0
    borrowed: float = 0.0
    shaded: float = 0.0


ONE_SITE = Variety(zoom=(0.8, 1.25), colour=0.35, blur=0.3)
ANY_SITE = Variety(zoom=(0.72, 1.55), colour=1.0, blur=0.9, pasted=0.24, borrowed=0.6, shaded=0.2)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_turn(rng: np.random.Generator, zoom: float, any_angle: bool = False) -> Affine:
    """A zoom, a slight stretch, a mirror and a turn (by right angles unless `any_angle`) about the origin."""
    stretch = log_uniform(rng, 0.9, 1.11)
    angle = rng.uniform(0, 360) if any_angle else 90 * int(rng.integers(4))
    return Affine.rotation(angle) @ Affine.scale(zoom * stretch * (1 - 2 * rng.integers(2)), zoom / stretch)


def warp(
    image: np.ndarray, view: Affine, width: int, height: int, outside: int = 0, exact: bool = False
) -> np.ndarray:
    """An image through `view`, which maps its pixel coordinates to the new ones. `exact` is for masks."""
    matrix = Affine.translation(-0.5, -0.5) @ view @ Affine.translation(0.5, 0.5)
    warped = cv2.warpAffine(
        image,
        np.reshape(matrix[:6], (2, 3)),
        (width, height),
        flags=cv2.INTER_NEAREST if exact else cv2.INTER_LINEAR,
        borderValue=(outside,) * 4,
    )
    return warped.reshape(height, width, *image.shape[2:])


def recolour(image: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """An RGB image as another camera, light or season might show it."""

    def factor(most: float) -> float:
        return log_uniform(rng, 1 / most, most) ** strength

    grey = np.full((3, 3), 1 / 3)
    hue = cv2.Rodrigues(np.full(3, rng.normal(0, 0.16 * strength) / math.sqrt(3)))[0]
    cast = np.diag([factor(1.08) for _ in range(3)])
    image = cv2.transform(image, cast @ hue @ (grey + factor(1.8) * (np.eye(3) - grey)))
    mean, spread = float(image[::4, ::4].mean()) / 255, float(image[::4, ::4].std()) / 255
    # Harsh images are mostly softened, and flat ones mostly hardened.
    contrast = factor(1.45) * (0.17 / max(spread, 0.08)) ** (strength * rng.uniform(0, 0.9))
    levels = (mean + contrast * (np.linspace(0, 1, 256) - mean)).clip(0, 1) ** factor(1.4) * factor(1.25)
    return cv2.LUT(image, (255 * levels).clip(0, 255).astype(np.uint8))


def tones(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles of each band, (quantiles, bands)."""
    return np.percentile(image[valid][::7] if valid.any() else image[0], np.linspace(0.5, 99.5, 12), axis=0)


def retone(image: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """An RGB image with its `old` tones moved to the `new`; black stays black."""
    curves = [
        np.interp(np.arange(256), [0, 1, *before.clip(1), 255], [0, after[0] / 2, *after, 255])
        for before, after in zip(old.T, new.T, strict=True)
    ]
    return cv2.LUT(image, np.dstack(curves).astype(np.uint8))


def shade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An RGB image with the bluish shadow of a building or a cloud across it."""
    side = len(image) // 4
    corners = rng.uniform(0, side, 2) + rng.normal(0, side / 4, (6, 2))
    mask = cv2.fillConvexPoly(np.zeros((side, side), np.float32), cv2.convexHull(corners.astype(np.int32)), 1)
    mask = cv2.resize(cv2.GaussianBlur(mask, (0, 0), log_uniform(rng, 0.4, 4)), image.shape[1::-1])
    dark = cv2.transform(
        image, rng.uniform(0.3, 0.7) * np.array([[1, 0, 0, 15], [0, 1, 0, 25], [0, 0, 1, 50]])
    )
    return cv2.blendLinear(dark, image, mask, 1 - mask)


def soften(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An RGB image as reprojecting it and saving it again might leave it."""
    across, down = rng.uniform(0.3, 0.9, 2)
    return _as_jpeg(cv2.GaussianBlur(image, (0, 0), across, sigmaY=down), int(rng.integers(75, 101)))


def degrade(image: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """An RGB image with coarser pixels, blur or sharpening, and JPEG's losses."""
    choice, size = rng.random(), image.shape[1::-1]
    if choice < 0.3:
        step = rng.uniform(1.1, 1.2 + 1.8 * strength)
        coarse = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        image = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
    elif choice < 0.65:  # Warping blurs a little, which unwarped mosaics are not.
        amount = rng.uniform(0.3, 1 + 0.5 * strength)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 0.8), -amount, 0)
    return _as_jpeg(image, int(rng.integers(50, 95))) if rng.random() < 0.3 * strength else image


def _as_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
