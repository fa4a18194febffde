"""Muon (Jordan et al., 2024): momentum whose every singular value is brought near 1, for a network's hidden matrices.

An encoder's features are strongly correlated, and AdamW alone needs many more steps to get as far.
torch has a Muon too, but it always works in bfloat16, which is very slow on processors that lack that type.
"""

from collections.abc import Sequence

import torch

#: The momentum of Jordan et al.
_MOMENTUM = 0.95
#: Their coefficients of the quintic Newton-Schulz iteration, which is applied five times.
_A, _B, _C = 3.4445, -4.7750, 2.0315


class Muon:
    """An optimiser whose step size matches AdamW's, so that both take the same learning rate and weight decay.

    Args:
        matrices: The two-dimensional parameters.
        decay: The decoupled weight decay.
        precision: The type in which updates are orthogonalized.
    """

    def __init__(self, matrices: Sequence[torch.Tensor], decay: float, precision: torch.dtype) -> None:
        self._matrices, self._decay, self._precision = matrices, decay, precision
        self._velocities = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Update the matrices at `learning_rate`, and clear their gradients."""
        for matrix, velocity in zip(self._matrices, self._velocities, strict=True):
            assert matrix.grad is not None
            velocity.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalize_matrix(matrix.grad.lerp(velocity, _MOMENTUM).to(self._precision))
            matrix.mul_(1 - learning_rate * self._decay).sub_(
                direction, alpha=learning_rate * 0.2 * max(matrix.shape) ** 0.5
            )
            matrix.grad = None


def _orthogonalize_matrix(x: torch.Tensor) -> torch.Tensor:
    if x.shape[0] > x.shape[1]:
        return _orthogonalize_matrix(x.T).T
    x = x / x.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x
