"""ImageNet encoders from timm."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from skyleaf.errors import SkyleafError
from skyleaf.training.depthwise import speed_up_depthwise

_MEAN, _SD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def normalised(pixels: torch.Tensor) -> torch.Tensor:
    """(batch, bands, height, width) values of 0 to 255, scaled as ImageNet encoders expect."""
    mean, sd = (_MEAN, _SD) if pixels.shape[1] == 3 else ((114.0,), (58.0,))
    return (pixels - pixels.new_tensor(mean).view(1, -1, 1, 1)) / pixels.new_tensor(sd).view(1, -1, 1, 1)


def encoder(name: str, *, pretrained: bool = True, folder: Path | None = None, **options: Any) -> nn.Module:
    """A timm network with the weights in `folder`/model.safetensors, else the hub's; never random ones."""
    import timm

    if folder is not None:
        options["pretrained_cfg_overlay"] = {"file": str(folder / "model.safetensors")}
    try:
        return speed_up_depthwise(timm.create_model(name, pretrained=pretrained, **options))
    except Exception as error:  # The hub's client and the weight loaders share no narrower base class.
        raise SkyleafError(
            f"{folder or name}: the pretrained weights could not be loaded ({str(error)[:200]}); "
            f"check the network, or give a folder with model.safetensors from huggingface.co/timm/{name}."
        ) from error
