"""The default crown network: a MobileNetV4 encoder under a feature pyramid, read at stride 8."""

import math

import torch
from torch import nn
from torch.nn.functional import interpolate, pixel_shuffle

from skyleaf.inference.rays import MAP_STRIDE, RAYS, STRIDE
from skyleaf.training.pretrained import encoder, normalised

ARCH = "mobilenetv4-rays"
ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"


def block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _fixed(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Sequential:
    fused = nn.utils.fuse_conv_bn_eval(convolution.eval(), norm.eval())
    return nn.Sequential(fused, nn.ReLU(inplace=True)).requires_grad_(False)


class CrownNetwork(nn.Module):
    """Takes RGB in 0 to 255, with sides that 32 divides; `inference.rays` describes the outputs."""

    per_class = ("score.weight", "score.bias")
    keep_float = (".*/score/.*", ".*/shape/.*", ".*/pixels/.*")

    def __init__(self, classes: int, pretrained: bool) -> None:
        super().__init__()
        mobilenet = encoder(ENCODER, pretrained=pretrained)
        # The first layers see edges and colours, and cost a third of a step to train: they stay as they are.
        first = [(mobilenet.conv_stem, mobilenet.bn1), *((b.conv, b.bn1) for b in mobilenet.blocks[0])]
        self.stem = nn.Sequential(*(_fixed(*layer) for layer in first))
        self.to_8, self.to_16, self.to_32 = mobilenet.blocks[1:4]
        self.at_32 = block(128, 128, 3)
        self.at_16 = nn.Sequential(block(128 + 96, 112, 1), block(112, 112, 3))
        self.at_8 = nn.Sequential(block(112 + 64, 80, 1), block(80, 80, 3), block(80, 80, 3))
        self.score = nn.Conv2d(80, classes, 1)
        self.shape = nn.Conv2d(80, 2 + RAYS, 1)
        self.pixels = nn.Conv2d(80, 2 * (STRIDE // MAP_STRIDE) ** 2, 1)
        for head, bias in ((self.score, math.log(0.03)), (self.shape, 0), (self.pixels, -1)):
            nn.init.normal_(head.weight, std=0.01)
            nn.init.constant_(head.bias, bias)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        by_8 = self.to_8(self.stem(normalised(image)))
        by_16 = self.to_16(by_8)
        features = self.at_32(self.to_32(by_16))
        features = self.at_16(torch.cat([interpolate(features, scale_factor=2.0), by_16], dim=1))
        features = self.at_8(torch.cat([interpolate(features, scale_factor=2.0), by_8], dim=1))
        return (
            self.score(features),
            self.shape(features),
            pixel_shuffle(self.pixels(features), STRIDE // MAP_STRIDE),
        )
