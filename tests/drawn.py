"""Drawn photos of known size: crops beside a rod, and leaves on a board."""

import cv2
import numpy as np
from PIL import Image

SKY, SOIL, RED_SOIL = (150, 190, 235), (125, 98, 70), (150, 80, 62)


def side_photo(path, seed=0, *, rod_cm=60, rod_hue=0, soil=SOIL, crossed=False, hidden=False):
    """Save plants beside a leaning rod whose hue scatters round `rod_hue`; return their mean cm."""
    rng = np.random.default_rng(seed)
    px_per_cm, ground, tall_cm = rng.uniform(2.5, 4) * 60 / rod_cm, 520, rng.uniform(0.3, 1.7) * rod_cm
    picture = np.full((600, 800, 3), SKY, np.uint8)
    picture[ground - 60 :] = soil
    lean, length = np.radians(rng.uniform(-4, 4)), rod_cm * px_per_cm
    along, across = (
        np.array([np.sin(lean), -np.cos(lean)]) * length,
        np.array([np.cos(lean), np.sin(lean)]) * 4,
    )
    corners = np.array([90, ground - 0.5]) + np.array([-across, across, along + across, along - across])
    rod = cv2.fillConvexPoly(np.zeros((600, 800), np.uint8), (corners * 16).astype(np.int32), 1, shift=4) > 0
    shades = np.c_[(rod_hue + rng.normal(0, 4, rod.sum())) % 360, np.tile([0.88, 0.8], (rod.sum(), 1))]
    picture[rod] = cv2.cvtColor(shades[None].astype(np.float32), cv2.COLOR_HSV2RGB)[0] * 255
    heights = np.round(tall_cm * px_per_cm * rng.uniform(0.85, 1.1, 28)).astype(int)
    for index, height in enumerate(heights):
        picture[ground - height : ground, 170 + 22 * index : 184 + 22 * index] = (
            60,
            rng.integers(110, 170),
            45,
        )
    if crossed:  # A stake's tie parts the rod in two.
        picture[ground - int(length * 0.6) : ground - int(length * 0.5), 60:120] = (220, 220, 220)
    if hidden:
        picture[ground - int(heights.mean()) : ground, 70:110] = (60, 140, 45)
    light = np.linspace(1, 0.7, 800)[:, None]
    noisy = cv2.GaussianBlur(picture * light, (0, 0), 0.8) + rng.normal(0, 3, picture.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path, quality=85)
    return heights.mean() / px_per_cm


def leaf_photo(path, *, board=(240, 238, 232), scale=((200, 30, 30), 40, 40), hole=0, on_table=False):
    """Save two unevenly lit leaves at 20 px a cm, and a `scale` (colour, width, height); return their cm²."""
    picture = np.full((600, 800, 3), board, np.uint8)
    areas = []
    for centre, axes, colour in (
        ((200, 280), (70, 180), (40, 90, 35)),
        ((450, 300), (50, 120), (170, 175, 60)),
    ):
        mask = cv2.ellipse(np.zeros((600, 800), np.uint8), centre, axes, 15, 0, 360, 1, -1)
        if hole:
            cv2.circle(mask, centre, hole, 0, -1)
        picture[mask > 0] = colour
        areas.append(mask.sum() / 400)
    if scale:
        colour, width, height = scale
        picture[100 : 100 + height, 640 : 640 + width] = colour
    if on_table:
        picture = cv2.copyMakeBorder(picture, 90, 90, 120, 120, cv2.BORDER_CONSTANT, value=(90, 60, 40))
    light = np.linspace(1, 0.75, picture.shape[1])[:, None]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(cv2.GaussianBlur(picture * light, (0, 0), 0.6).astype(np.uint8)).save(path, quality=92)
    return areas
