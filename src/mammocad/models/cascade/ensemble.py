"""An ensemble of RBF SVMs held as arrays, so that all its members answer in one matrix product."""

from dataclasses import dataclass

import numpy as np

from mammocad.core.arrays import Floats

OUTLIER = 5
"""Standardised features are clipped here: one wild value would put a candidate out of every kernel's reach."""
BLOCK = 256


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Member m's log odds are Σᵢ weights[i, m] · exp(−‖z − vectors[i]‖²) + bias[m], with z the scaled features.

    Platt's sigmoid is folded into the weights and biases, and gamma into z.
    """

    mean: Floats
    deviation: Floats
    gamma: Floats
    vectors: Floats
    weights: Floats
    bias: Floats

    def probabilities(self, features: Floats) -> Floats:
        """The members' mean probability for each row."""
        points = scale_features(features, self.mean, self.deviation, float(self.gamma[0]))
        return sigmoid(kernel_sums(points, self.vectors, self.weights) + self.bias).mean(axis=1)


def scale_features(features: Floats, mean: Floats, deviation: Floats, gamma: float) -> Floats:
    return np.clip((features - mean) / deviation, -OUTLIER, OUTLIER) * gamma**0.5


def kernel(points: Floats, vectors: Floats) -> Floats:
    """exp(−‖p − v‖²) for all pairs."""
    return _kernel(points, _extended(vectors))


def kernel_sums(points: Floats, vectors: Floats, weights: Floats) -> Floats:
    """kernel(points, vectors) @ weights, in blocks that stay in the processor's cache."""
    extended = _extended(vectors)
    blocks = range(0, max(len(points), 1), BLOCK)
    return np.concatenate([_kernel(points[start : start + BLOCK], extended) @ weights for start in blocks])


def sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))


def _extended(vectors: Floats) -> Floats:
    """Two more coordinates carry the squared norms, so that one product gives the whole exponent."""
    return np.column_stack(
        [2 * vectors, -np.einsum("ij,ij->i", vectors, vectors), np.ones(len(vectors), vectors.dtype)]
    )


def _kernel(points: Floats, extended: Floats) -> Floats:
    norms = np.einsum("ij,ij->i", points, points)
    exponents = np.column_stack([points, np.ones_like(norms), -norms]) @ extended.T
    return np.exp(exponents, out=exponents)
