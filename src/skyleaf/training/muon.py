"""Muon (Jordan et al. 2024): momentum made orthogonal, which needs fewer steps than Adam on convolutions."""

import math

import torch

from skyleaf.training.precision import mixed_precision

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.9
_ADAM_RMS = 0.2  # Steps are scaled to the usual size of Adam's, so that one learning rate serves both.


class Muon(torch.optim.AdamW):
    """Muon for the weights that mix channels, and AdamW for biases, norms and depthwise filters."""

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) >= 16:
                    self._step_matrix(weight, group["lr"], group["weight_decay"])
                    weight.grad = None
        super().step()

    def _step_matrix(self, weight: torch.Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        with mixed_precision(weight.device.type):
            direction = _orthogonal(weight.grad.lerp(state["momentum"], _MOMENTUM).flatten(1).contiguous())
        size = rate * _ADAM_RMS * math.sqrt(max(direction.shape))
        weight.mul_(1 - rate * decay).sub_(direction.reshape(weight.shape), alpha=size)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
