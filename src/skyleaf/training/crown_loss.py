"""What each cell of the crown network should say, and the cost of saying otherwise."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from skyleaf.inference.rays import DIRECTIONS, LOG_RADIUS_RANGE, MAP_STRIDE, RAYS, STRIDE, UNIT_PX
from skyleaf.training.crown_views import View

_SPREAD, _LEAST_SPREAD_PX = 0.17, 3.5  # The SD of a crown's bell, as a share of its width.
_LEAST_HEAT = 0.12
_SHAPE_WEIGHT, _MAP_WEIGHT, _AGREEMENT_WEIGHT = 2.0, 3.0, 20.0


class Targets(NamedTuple):
    """For each cell: the `heat` of the nearest crown's bell, 1 at its top; that crown's class, `offset`
    and `radii` in pixels; the cell's `share` of the crown's heat; and whether it may be taught."""

    heat: np.ndarray
    classes: np.ndarray
    offset: np.ndarray
    radii: np.ndarray
    share: np.ndarray
    known: np.ndarray


def ray_lengths(rings: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The distance from each centre to the farthest crossing of its ring along each ray, (n, RAYS)."""
    start = (rings - centres[:, None]).astype(np.float32)
    along, aside = start @ DIRECTIONS.T, start @ np.stack([-DIRECTIONS[:, 1], DIRECTIONS[:, 0]])
    next_along, next_aside = np.roll(along, -1, axis=1), np.roll(aside, -1, axis=1)
    crosses = (aside > 0) != (next_aside > 0)
    fraction = aside / np.where(crosses, aside - next_aside, 1)
    return np.where(crosses, along + fraction * (next_along - along), 0).max(axis=1).clip(min=1)


def targets(view: View) -> Targets:
    known = view.known[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].ravel()
    if not len(view.rings):
        zero = np.zeros(len(known))
        return Targets(zero, zero, np.zeros((len(known), 2)), np.ones((len(known), RAYS)), zero, known)
    side = len(view.image) // STRIDE
    cells = (np.mgrid[:side, :side][::-1].reshape(2, -1).T + 0.5) * STRIDE
    centres = shapely.get_coordinates(shapely.centroid(shapely.polygons(view.rings)))
    spread = np.maximum(_SPREAD * np.ptp(view.rings, axis=1), _LEAST_SPREAD_PX)
    distance = (((cells - centres[:, None]) / spread[:, None]) ** 2).sum(axis=2)
    bells = np.exp((distance.min(axis=1, keepdims=True) - distance) / 2)
    owner, heat = bells.argmax(axis=0), bells.max(axis=0)
    heat *= (heat > _LEAST_HEAT) & known[distance.argmin(axis=1)][owner]
    share = heat / np.bincount(owner, heat)[owner].clip(min=1)
    radii = ray_lengths(view.rings, centres)
    return Targets(heat, view.classes[owner], centres[owner] - cells, radii[owner], share, known | (heat > 0))


def pixel_targets(view: View) -> np.ndarray:
    """How much of each cell of the maps is crown, how near an outline it is, and whether it may be taught."""
    crown, edge = np.zeros((2, *view.known.shape), np.uint8)
    rings = np.rint((view.rings - 0.5) * 16).astype(np.int32)
    for ring in rings:
        cv2.fillPoly(crown, [ring], 255, shift=4)
    cv2.polylines(edge, rings, True, 255, 3, shift=4)
    maps = [
        cv2.resize(plane, None, fx=1 / MAP_STRIDE, fy=1 / MAP_STRIDE, interpolation=cv2.INTER_AREA) / 255
        for plane in (crown, edge)
    ]
    return np.stack([*maps, view.known[MAP_STRIDE // 2 :: MAP_STRIDE, MAP_STRIDE // 2 :: MAP_STRIDE]])


def crown_loss(outputs: Sequence[torch.Tensor], views: list[View]) -> torch.Tensor:
    logits, shape, maps = (output.float() for output in outputs)
    wanted = torch.from_numpy(np.stack([pixel_targets(view) for view in views])).to(maps)
    map_loss = binary_cross_entropy_with_logits(maps, wanted[:, :2], wanted[:, 2:].expand_as(maps))
    return _cell_loss((logits, shape), views) + _MAP_WEIGHT * map_loss


def disagreement(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """The cost of giving two copies of a view different score logits, for the crowns that they show.

    Besides each cell's own gap, the gap of the sums counts: it is what moves a survey's tree count.
    """
    first, second = first.float().sigmoid(), second.float().sigmoid()
    crowns = (first.square() + second.square()).sum().detach().clamp(min=4)
    drift = (first.square() - second.square()).sum() / crowns
    return _AGREEMENT_WEIGHT * ((first - second).square().sum() / crowns + 2 * drift.square())


def _cell_loss(outputs: Sequence[torch.Tensor], views: list[View]) -> torch.Tensor:
    """Polar IoU for outlines (Xie et al. 2020), and quality focal loss for scores (Li et al. 2020).

    A cell's score is taught to be its heat times the fit of its own outline, so that scores rank outlines.
    """
    logits, shape = (output.permute(0, 2, 3, 1).flatten(0, 2) for output in outputs)
    heat, classes, offset, radii, share, known = (
        torch.from_numpy(np.concatenate(part)).to(logits) for part in zip(*map(targets, views), strict=True)
    )
    on = heat > 0
    shape, radii, offset = shape[on], radii[on], offset[on]
    said = UNIT_PX * shape[:, 2:].clamp(*LOG_RADIUS_RANGE).exp()
    polar_iou = torch.minimum(said, radii).sum(dim=1) / torch.maximum(said, radii).sum(dim=1)
    miss = (shape[:, :2] * said.mean(dim=1, keepdim=True).detach() - offset) / radii.mean(dim=1, keepdim=True)
    misfit = -2 * polar_iou.log() + 0.7 * miss.abs().sum(dim=1)
    weight = (share[on] * heat[on]).sqrt()  # Between counting each crown once and each cell once.
    shape_loss = (weight * misfit).sum() / weight.sum().clamp(min=4)

    wanted = torch.zeros_like(logits)
    wanted[on, classes[on].long()] = heat[on] * (-0.5 * misfit.detach()).exp()
    cost = (
        binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (wanted - logits.sigmoid()) ** 2
    )
    emphasis = known + 0.6 * on  # By cell, not by crown: else a large crown loses to its own branches.
    return 4 * (cost.sum(dim=1) * emphasis).sum() / weight.sum().clamp(min=4) + _SHAPE_WEIGHT * shape_loss
