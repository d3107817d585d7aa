"""Efficient multi-scale attention (Ouyang et al., ICASSP 2023)."""

import torch
from torch import nn


class EMA(nn.Module):
    """Gates each group of channels by a map that two branches make for each other.

    The groups share 10c² + 4c parameters, c being the channels of one group.
    """

    def __init__(self, channels: int, groups: int = 32) -> None:
        super().__init__()
        self.width = channels // groups
        self.gate = nn.Conv2d(self.width, self.width, 1)
        self.norm = nn.GroupNorm(self.width, self.width)
        self.local = nn.Conv2d(self.width, self.width, 3, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        group = features.reshape(-1, self.width, *features.shape[2:])
        rows, columns = (self.gate(group.mean(dim=axis, keepdim=True)).sigmoid() for axis in (3, 2))
        gated, local = self.norm(group * rows * columns), self.local(group)
        attention = (_emphasis(gated) * local + _emphasis(local) * gated).sum(dim=1, keepdim=True)
        return (group * attention.sigmoid()).reshape(features.shape)


def _emphasis(branch: torch.Tensor) -> torch.Tensor:
    return branch.mean(dim=(2, 3), keepdim=True).softmax(dim=1)
