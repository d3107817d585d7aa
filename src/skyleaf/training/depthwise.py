"""Depthwise convolutions that train quickly on a CPU.

PyTorch has no fast kernel there for the gradient of a filter wider than 3, nor for a strided one in
bfloat16; the fallbacks took half of a MobileNet's training step.
"""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import conv2d, conv_transpose2d


def speed_up_depthwise(network: nn.Module) -> nn.Module:
    """The same network, with the same weights and gradients."""
    for layer in network.modules():
        plain = type(layer) is nn.Conv2d and layer.dilation == (1, 1) and layer.bias is None
        depthwise = plain and 1 < layer.groups == layer.in_channels == layer.out_channels
        if depthwise and (layer.kernel_size[0] > 3 or layer.stride[0] > 1):
            layer.__class__ = _Depthwise
    return network


class _Depthwise(nn.Conv2d):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and features.is_cpu:
            return _Convolution.apply(features, self.weight, self.stride, self.padding)
        return super().forward(features)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, features: torch.Tensor, weight: torch.Tensor, *layout: Any) -> torch.Tensor:
        saved.save_for_backward(features, weight)
        saved.layout = layout
        return conv2d(features, weight, None, *layout, groups=len(weight))

    @staticmethod
    def backward(saved: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (features, weight), (stride, padding) = saved.saved_tensors, saved.layout
        spare = [(features.shape[i + 2] + 2 * padding[i] - weight.shape[i + 2]) % stride[i] for i in (0, 1)]
        of_features = conv_transpose2d(gradient.float(), weight, None, stride, padding, spare, len(weight))
        # The filter's gradient is itself a convolution: of each input plane with its output's gradient.
        planes, filters = features.flatten(0, 1)[None], gradient.flatten(0, 1)[:, None]
        each = conv2d(planes.to(filters), filters, None, 1, padding, stride, len(filters))
        each = each[0, :, : weight.shape[2], : weight.shape[3]].unflatten(0, (len(features), -1, 1))
        return of_features, each.float().sum(dim=0), None, None
