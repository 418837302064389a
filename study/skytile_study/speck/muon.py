"""Muon (Jordan et al. 2024): momentum, with each step of a layer made orthogonal.

torch has it only for matrices, and only from 2.9.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _DECAY = 0.9, 0.015
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 4


class Muon:
    def __init__(self, kernels: Iterable[Any]) -> None:
        self._velocities = [(kernel, torch.zeros_like(kernel)) for kernel in kernels]

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step(self, rate: float) -> None:
        for kernel, velocity in self._velocities:
            velocity.lerp_(kernel.grad, 1 - _MOMENTUM)
            step = _orthogonal(kernel.grad.lerp(velocity, _MOMENTUM).flatten(1))
            kernel.mul_(1 - rate * _DECAY).sub_(step.view(kernel.shape), alpha=rate)


def _orthogonal(matrix: Any) -> Any:
    """Newton and Schulz's iteration, which takes every singular value near to 1."""
    first, third, fifth = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
