"""The logistic function, and a logistic regression with a Gaussian prior. Importing SciPy's would take longer."""

import numpy as np

NEWTON_STEPS = 25
SETTLED = 1e-5  # the curvature p·(1 − p) below which an example no longer shapes a step


def expit(logits: np.ndarray) -> np.ndarray:
    """1/(1 + e^−x)."""
    return 1 / (1 + np.exp(-np.maximum(logits, -700.0)))


def softplus(logits: np.ndarray) -> np.ndarray:
    """log(1 + e^x)."""
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))


def regression(
    features: np.ndarray, labels: np.ndarray, priors: np.ndarray, stiffness: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The weights w that minimise the cross-entropy plus ½·Σ_k stiffness_k·(w_k − prior_k)², by Newton's method.

    Args:
        features: Of shape (examples, k), in single precision.
        labels: Whether each example is positive.
        priors: Of shape (k,).
        stiffness: Of shape (k,).
        start: The weights to start from.
    """

    def logits_of(weights: np.ndarray) -> np.ndarray:
        return (features @ weights.astype(np.float32)).astype(float)

    def loss(weights: np.ndarray, logits: np.ndarray) -> float:
        return np.sum(softplus(logits) - labels * logits) + stiffness @ (weights - priors) ** 2 / 2

    weights = start
    logits = logits_of(weights)
    for _ in range(NEWTON_STEPS):
        chances = expit(logits)
        gradient = (chances - labels).astype(np.float32) @ features + stiffness * (weights - priors)
        spread = chances * (1 - chances)
        is_open = spread > SETTLED
        scaled = features.compress(is_open, axis=0)
        scaled *= np.sqrt(spread[is_open, None]).astype(np.float32)
        step = np.linalg.solve(scaled.T @ scaled + np.diag(stiffness), gradient)
        if gradient @ step < 1e-3:
            break
        before = loss(weights, logits)
        change = logits_of(step)
        while loss(weights - step, logits - change) > before:
            step /= 2
            change /= 2
        weights = weights - step
        logits = logits - change
    return weights
