"""Networks that give each pixel a logit for the background and for each class."""

import torch
from torch import nn
from torch.nn.functional import interpolate, max_pool2d, pixel_shuffle

from skyleaf.errors import SkyleafError
from skyleaf.inference.model import Card
from skyleaf.training.crown_network import ENCODER, block
from skyleaf.training.presets import DEFAULT_ARCH
from skyleaf.training.pretrained import encoder

_SUBPIXELS = 2
_RARE = -2.0  # The logit at which sick trees start, against the background's 0.


class Segmenter(nn.Module):
    """Takes bands in 0 to 255, with sides that 32 divides, and gives probabilities."""

    def __init__(self, card: Card, pretrained: bool) -> None:
        super().__init__()
        self.body, self.finds_trees = _body(card, pretrained), card.task == "health"
        self.register_buffer("mean", torch.zeros(len(card.bands), 1, 1))
        self.register_buffer("sd", torch.ones(len(card.bands), 1, 1))

    def logits(self, image: torch.Tensor) -> torch.Tensor:
        return self.body((image - self.mean) / self.sd)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        probabilities = self.logits(image).softmax(dim=1)
        return background_where_black(probabilities, image) if self.finds_trees else probabilities


def background_where_black(probabilities: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
    """Ground without data is black and never taught; a blob there would swallow the trees beside it."""
    shown = image.sum(dim=1, keepdim=True).clamp(max=1)
    return torch.cat([probabilities[:, :1] * shown + (1 - shown), probabilities[:, 1:] * shown], dim=1)


class LightUNet(nn.Module):
    """MobileNetV4 down to stride 16, and a thin decoder that stops at stride 4.

    Finer detail comes from a layer that reads the bands directly, and a head that gives four logits a cell.
    """

    def __init__(self, bands: int, outputs: int, pretrained: bool, first_logit: float) -> None:
        super().__init__()
        mobilenet = encoder(ENCODER, pretrained=pretrained, in_chans=bands)
        self.stem = nn.Sequential(mobilenet.conv_stem, mobilenet.bn1, mobilenet.blocks[0])
        self.stem_is_fixed = bands == 3  # It costs a third of a step to train, and knows three bands already.
        self.stem.requires_grad_(not self.stem_is_fixed)
        self.to_8, self.to_16 = mobilenet.blocks[1:3]
        self.detail = nn.Sequential(nn.Conv2d(bands, 32, 4, 4, bias=False), nn.BatchNorm2d(32), nn.ReLU(True))
        self.down = nn.Conv2d(32, 64, 2, 2, bias=False)
        self.at_16 = block(96, 64, 1)
        self.at_8 = nn.Sequential(block(64 + 64, 64, 1), block(64, 32, 3))
        self.at_4 = nn.Sequential(block(3 * 32, 32, 1), block(32, 32, 3))
        self.head = nn.Conv2d(32, outputs * _SUBPIXELS**2, 1)
        nn.init.zeros_(self.down.weight)
        with torch.no_grad():
            self.head.weight.copy_(self.head.weight[:outputs].repeat_interleave(_SUBPIXELS**2, dim=0))
            self.head.bias.fill_(first_logit)[: _SUBPIXELS**2] = 0

    def train(self, mode: bool = True) -> "LightUNet":
        super().train(mode)
        self.stem.train(mode and not self.stem_is_fixed)
        return self

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        by_4, detail = self.stem(image), self.detail(image)
        by_8 = self.to_8(by_4) + self.down(detail)
        features = self.at_8(torch.cat([_doubled(self.at_16(self.to_16(by_8))), by_8], dim=1))
        features = self.at_4(torch.cat([_doubled(features), by_4, detail], dim=1))
        logits = pixel_shuffle(self.head(features).float().contiguous(), _SUBPIXELS)
        return interpolate(logits, scale_factor=2.0, mode="bilinear")


class ClassicUNet(nn.Module):
    """Ronneberger et al. (2015): five levels of 64 to 1,024 channels, here padded and batch-normalised."""

    def __init__(self, bands: int, outputs: int) -> None:
        super().__init__()
        widths = [64, 128, 256, 512, 1_024]
        self.down = nn.ModuleList(map(_twice, [bands, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.join = nn.ModuleList(_twice(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        levels = [self.down[0](image)]
        for down in self.down[1:]:
            levels.append(down(max_pool2d(levels[-1], 2)))
        features = levels.pop()
        for up, join in zip(self.up, self.join, strict=True):
            features = join(torch.cat([up(features), levels.pop()], dim=1))
        return self.head(features)


def with_classes(weights: dict[str, torch.Tensor], rows: list[int]) -> dict[str, torch.Tensor]:
    """A LightUNet's weights, with these of its outputs as the new ones."""
    heads = {name: weights[name] for name in ("body.head.weight", "body.head.bias")}
    return weights | {
        name: value.unflatten(0, (-1, _SUBPIXELS**2))[rows].flatten(0, 1) for name, value in heads.items()
    }


def _body(card: Card, pretrained: bool) -> nn.Module:
    bands, outputs = len(card.bands), 1 + len(card.classes)
    if card.arch == DEFAULT_ARCH:
        return LightUNet(bands, outputs, pretrained, _RARE if card.task == "health" else 0)
    if name := card.options.get("encoder"):
        return _on_encoder(card.arch, name, pretrained, in_channels=bands, classes=outputs)
    return ClassicUNet(bands, outputs)


def _on_encoder(arch: str, name: str, pretrained: bool, **sizes: int) -> nn.Module:
    import segmentation_models_pytorch as smp

    pyramid = {"encoder_output_stride": 16, "decoder_atrous_rates": (6, 12, 18)}
    options = sizes | (pyramid if arch.startswith("deeplab") else {})
    try:
        network = smp.create_model(arch, f"tu-{name}", pretrained or None, **options)
    except Exception as error:  # The hub's client and the model builders share no narrower base class.
        raise SkyleafError(
            f"--encoder {name}: could not be loaded ({str(error)[:200]}); check the network, or give the "
            "name of a timm model such as resnet18."
        ) from error
    for module in network.modules():
        if type(module).__name__ == "ASPPPooling":  # One value an image: a batch of one has no variance.
            module[2] = nn.Identity()
    return network


def _twice(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(block(inputs, outputs, 3), block(outputs, outputs, 3))


def _doubled(features: torch.Tensor) -> torch.Tensor:
    return interpolate(features, scale_factor=2.0)
