"""Boxes to outlines with Segment Anything. The outlines are model-labelled."""

from dataclasses import replace

import cv2
import numpy as np
import shapely
import torch
from affine import Affine

from skyleaf.errors import SkyleafError
from skyleaf.sources.dataset import Sample
from skyleaf.sources.grid import moved
from skyleaf.sources.scene import Scene
from skyleaf.sources.tracing import largest_outline, stretched
from skyleaf.sources.windows import Window
from skyleaf.training.pretrained import normalised

SAM = "facebook/sam2.1-hiera-tiny"
_SIDE = 512  # Half of SAM's own input: a quarter of the work, and crowns are simple shapes.
_CROWNS_ACROSS = 16
_LEAST_FILL, _LEAST_REACH = 0.35, 0.55  # Of the box: the outline's area, and that of the outline's own box.


class Outliner:
    """SAM 2.1, from the hub or a folder."""

    def __init__(self, weights: str = SAM, device: str = "cpu") -> None:
        from transformers import Sam2Model, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self._sam = Sam2Model.from_pretrained(weights).eval().to(device)
        except OSError as error:
            raise SkyleafError(f"{weights}: SAM could not be loaded ({error}); check the network.") from error
        self._sam.backbone_feature_sizes = [[_SIDE // stride] * 2 for stride in (4, 8, 16)]
        self._sam.prompt_encoder.image_embedding_size = (_SIDE // 16,) * 2
        self._sam.prompt_encoder.input_image_size = _SIDE

    def outline(self, sample: Sample) -> Sample:
        """The sample with outlines for its boxes. A box stays where SAM's answer does not fill it."""
        labels = sample.labels.reset_index(drop=True)
        rows = np.flatnonzero(labels["is_box"])
        if not len(rows):
            return sample
        scene = Scene(sample.raster, choice=sample.bands)
        boxes = scene.grid.to_pixels(labels.geometry.to_numpy()[rows])
        for window, members in _windows(shapely.bounds(boxes), scene.grid.width, scene.grid.height):
            to_input = Affine.scale(_SIDE / window.width) @ Affine.translation(-window.left, -window.top)
            outlines = self._outlines(scene.read(window).image, moved(boxes[members], to_input))
            for row, outline in zip(rows[members], outlines, strict=True):
                if outline is not None:
                    labels.loc[row, ["geometry", "is_box"]] = (
                        scene.grid.to_map(moved(outline, ~to_input)),
                        False,
                    )
        return replace(sample, labels=labels)

    @torch.inference_mode()
    def _outlines(self, image: np.ndarray, boxes: np.ndarray) -> list[shapely.Polygon | None]:
        method = cv2.INTER_AREA if len(image) > _SIDE else cv2.INTER_CUBIC
        pixels = torch.from_numpy(cv2.resize(image, (_SIDE, _SIDE), interpolation=method))
        embeddings = self._sam.get_image_embeddings(
            normalised(pixels.permute(2, 0, 1)[None].float()).to(self._sam.device)
        )
        masks = []
        for prompts in torch.from_numpy(shapely.bounds(boxes)).float().to(self._sam.device).split(4):
            answer = self._sam(image_embeddings=embeddings, input_boxes=prompts[None], multimask_output=False)
            masks.extend(answer.pred_masks[0, :, 0].cpu().numpy())
        return [_trace(mask, box) for mask, box in zip(masks, boxes, strict=True)]


def _windows(bounds: np.ndarray, width: int, height: int) -> list[tuple[Window, np.ndarray]]:
    """Squares that show crowns at a size that suits SAM, each with the boxes that it answers for."""
    sizes = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    side = _CROWNS_ACROSS * np.median(sizes)
    if max(width, height) <= 1.6 * side:
        return [(Window(0, 0, max(width, height), max(width, height)), np.arange(len(bounds)))]
    cells = np.unique((bounds[:, :2] + bounds[:, 2:]) // (2 * side), axis=0, return_inverse=True)[1]
    windows = []
    for members in (np.flatnonzero(cells == cell) for cell in range(cells.max() + 1)):
        low, high = bounds[members, :2].min(axis=0), bounds[members, 2:].max(axis=0)
        span = int(max(side, *(high - low + 16)))
        left, top = map(int, (low + high - span) / 2)
        windows.append((Window(left, top, left + span, top + span), members))
    return windows


def _trace(logits: np.ndarray, box: shapely.Polygon) -> shapely.Polygon | None:
    """SAM tends to leave out a crown's shaded side, so its outline is stretched to the labelled box."""
    outline = largest_outline(cv2.resize(logits, (_SIDE, _SIDE)) > 0, box)
    fits = outline.area >= _LEAST_FILL * box.area and outline.envelope.area >= _LEAST_REACH * box.area
    return stretched(outline, box) if fits else None
