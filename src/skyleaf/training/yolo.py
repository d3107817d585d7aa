"""Method A's networks: Ultralytics' architectures and loss, in Skyleaf's loop. Ultralytics is AGPL."""

import os
from pathlib import Path
from typing import Any

os.environ["YOLO_OFFLINE"] = "true"  # Before the import: no usage events, version checks or downloads.
os.environ["YOLO_AUTOINSTALL"] = os.environ["YOLO_VERBOSE"] = "false"

import cv2
import numpy as np
import torch
from PIL import Image
from timm.layers.cbam import CbamModule
from timm.layers.eca import EcaModule
from torch import nn

_open_image = Image.open
from ultralytics.cfg import get_cfg
from ultralytics.nn.modules import C2f
from ultralytics.nn.tasks import SegmentationModel, load_checkpoint, yaml_model_load

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import Model
from skyleaf.inference.yolo import MASK_STRIDE
from skyleaf.training import export
from skyleaf.training.attention import EMA
from skyleaf.training.crown_views import View
from skyleaf.training.crowns import CrownTrainer

Image.open = _open_image  # Ultralytics swaps in its own, which hides why a file did not open.

_ATTENTION = {"ema": EMA, "cbam": CbamModule, "eca": EcaModule}


class Yolo(nn.Module):
    """Takes RGB in 0 to 1. An attention block, if `arch` names one, ends each of the eight C2f modules."""

    def __init__(self, arch: str, classes: int, weights_file: Path | None = None) -> None:
        super().__init__()
        layout = yaml_model_load("yolov5s.yaml" if arch == "yolov5s-seg" else "yolov8s-seg.yaml")
        layout["head"][-1][2:] = ["Segment", ["nc", 32, 256]]
        self.net = SegmentationModel(layout, nc=classes, verbose=False)
        self.net.args = get_cfg()
        if weights_file:
            self._load(weights_file)
        if attention := _ATTENTION.get(arch.rpartition("-")[2]):
            for block in [module for module in self.net.modules() if isinstance(module, C2f)]:
                block.cv2 = nn.Sequential(block.cv2, attention(block.cv2.conv.out_channels))
        self.net.model[-1].dynamic = True
        head = f"net.model.{len(self.net.model) - 1}"
        self.per_class = [f"{head}.cv3.{level}.2.{part}" for level in range(3) for part in ("weight", "bias")]
        self.keep_float = (rf".*/model\.{len(self.net.model) - 1}/(?!cv|proto).*", r".*/cv2\.1/(?!cv).*")

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.net(image)[0]

    def _load(self, weights_file: Path) -> None:
        try:
            given = load_checkpoint(str(weights_file))[0].float().state_dict()
        except Exception as error:  # Unpickling can raise anything.
            raise SkyleafError(
                f"{weights_file}: is no Ultralytics weights file ({error}); give a .pt."
            ) from error
        own = self.net.state_dict()
        fitting = {
            name: value for name, value in given.items() if name in own and own[name].shape == value.shape
        }
        if len(fitting) < len(own) / 2:
            raise SkyleafError(f"{weights_file}: holds another network's weights; give those of this --arch.")
        self.net.load_state_dict(fitting, strict=False)


class YoloTrainer(CrownTrainer):
    """Trains on the same views as the default network, so that the two can be compared."""

    def __init__(self, weights_file: Path | None, *arguments: Any) -> None:
        self._weights_file = weights_file
        super().__init__(*arguments)
        self.learning_rate = 1e-3

    def finishing_seconds(self, validation_megapixels: float) -> float:
        return 70 + 3 * validation_megapixels

    def _build(self, start: Model | None) -> nn.Module:
        network = Yolo(self.card.arch, len(self.card.classes), self._weights_file)
        if start is not None:
            network.load_state_dict(self._inherited(start, network.per_class))
        return network

    def _loss(self, views: list[View]) -> torch.Tensor:
        masks = np.stack([_instance_mask(view) for view in views])
        # This loss cannot skip unlabelled ground, so that ground is blacked out instead.
        shown = [
            view.known | (mask.repeat(MASK_STRIDE, 0).repeat(MASK_STRIDE, 1) > 0)
            for view, mask in zip(views, masks, strict=True)
        ]
        images = [view.image * seen[..., None] for view, seen in zip(views, shown, strict=True)]
        rings = np.concatenate([view.rings for view in views]) / self.side_px
        labels = {
            "batch_idx": np.repeat(np.arange(len(views)), [len(view.rings) for view in views]),
            "cls": np.concatenate([view.classes for view in views])[:, None],
            "bboxes": np.hstack([(rings.min(axis=1) + rings.max(axis=1)) / 2, np.ptp(rings, axis=1)]),
            "masks": masks,
        }
        batch = {name: torch.from_numpy(values).float().to(self.device) for name, values in labels.items()}
        batch["img"] = export.as_batch(images, self.device) / self.card.input_divisor
        return self.network.net.loss(batch)[0].sum() / len(views)


def _instance_mask(view: View) -> np.ndarray:
    """Each crown's number, counted from 1, at the prototypes' resolution."""
    mask = np.zeros(view.known.shape, np.int32)
    for number, ring in enumerate(view.rings, 1):
        cv2.fillPoly(mask, [np.rint(ring - 0.5).astype(np.int32)], number)
    return mask[MASK_STRIDE // 2 :: MASK_STRIDE, MASK_STRIDE // 2 :: MASK_STRIDE]
