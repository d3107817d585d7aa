"""Linear, kernel and neighbour models, each with its whole tuning path from one decomposition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skyleaf.regression.forms import Kernel, Linear, Neighbours, Power, mean_square_distances

_PENALTIES = np.logspace(3, -6, 28)
_COMPONENTS = 25
_KERNEL_ROWS = 1_500
_NEIGHBOUR_ROWS = 5_000


@dataclass(frozen=True)
class Training:
    """Rows to learn from: `x` (rows, inputs) without gaps, and `y` (rows, outputs)."""

    x: np.ndarray
    y: np.ndarray
    seed: int = 0

    @cached_property
    def centre(self) -> np.ndarray:
        return self.x.mean(axis=0)

    @cached_property
    def scale(self) -> np.ndarray:
        """Each input's SD; infinite for a constant one, which then has no say."""
        return np.where(np.ptp(self.x, axis=0) > 0, self.x.std(axis=0), np.inf)

    @cached_property
    def z(self) -> np.ndarray:
        return (self.x - self.centre) / self.scale

    @cached_property
    def deviations(self) -> np.ndarray:
        return self.y - self.y.mean(axis=0)

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Squared singular values of `z`, its right singular vectors, and z'y in their basis."""
        z, is_wide = self.z, self.x.shape[1] > len(self.x)
        squares, vectors = np.linalg.eigh(z @ z.T if is_wide else z.T @ z)
        kept = squares > max(squares[-1], 1) * 1e-12
        squares, vectors = squares[kept], vectors[:, kept]
        basis = z.T @ vectors / np.sqrt(squares) if is_wide else vectors
        return squares, basis, basis.T @ (z.T @ self.deviations)

    def linear(self, weights: np.ndarray) -> Linear:
        """The model with these (inputs, settings, outputs) weights on `z`."""
        weights = weights / self.scale[:, None, None]
        return Linear(weights, self.y.mean(axis=0) - np.tensordot(self.centre, weights, 1))

    def at_most(self, rows: int) -> "Training":
        """A seeded sample, for models whose cost grows faster than the rows."""
        if len(self.x) <= rows:
            return self
        chosen = np.random.default_rng(self.seed).choice(len(self.x), rows, replace=False)
        return Training(self.x[chosen], self.y[chosen], self.seed)


def linear(data: Training) -> Linear:
    """Least squares; the smallest weights that fit, where there are more inputs than rows."""
    return _penalised(data, np.zeros(1))


def ridge(data: Training) -> Linear:
    return _penalised(data, _PENALTIES * data.x.shape[1])


def pls(data: Training) -> Linear:
    """Partial least squares with 1 to 25 components: least squares in the Krylov spaces of z'z and z'y."""
    squares, basis, products = data.spectrum
    paths = np.stack([_krylov_path(squares, column) for column in products.T], axis=-1)
    return data.linear(np.tensordot(basis, paths, 1))


def elastic_net(data: Training) -> Linear:
    """Half lasso and half ridge, for tables in which few of many columns matter."""
    from sklearn.linear_model import enet_path

    z, paths = np.asfortranarray(data.z), []
    for y in data.deviations.T:
        sd = y.std() or 1.0
        alphas = max(np.abs(z.T @ y).max() / sd / len(z), 1e-9) * 2 * np.logspace(0, -2, 12)
        paths.append(sd * enet_path(z, y / sd, l1_ratio=0.5, alphas=alphas, tol=1e-3, max_iter=100)[1])
    return data.linear(np.stack(paths, axis=-1))


def power_law(data: Training) -> Power:
    """y = a · x1^b1 · x2^b2 ..., by quasi-Poisson likelihood, which keeps the sum of y unbiased."""
    from sklearn.linear_model import PoissonRegressor

    floor = np.maximum(data.x.max(axis=0), 1e-300) * 1e-6
    floor = np.minimum(floor, np.where(data.x > 0, data.x, np.inf).min(axis=0))
    logs, mean = Training(np.log(np.maximum(data.x, floor)), data.y), data.y.mean()
    if mean <= 0:
        return Power(np.zeros((len(floor), 1, 1)), np.full((1, 1), -100.0), floor)
    fitted = PoissonRegressor(alpha=1e-8, solver="newton-cholesky", tol=1e-8).fit(logs.z, data.y[:, 0] / mean)
    exponents = fitted.coef_ / logs.scale
    intercept = np.log(mean) + fitted.intercept_ - logs.centre @ exponents
    return Power(exponents[:, None, None], np.full((1, 1), intercept), floor)


def kernel_ridge(data: Training) -> Kernel:
    """The mean of a Gaussian process, from nearly linear to local."""
    data = data.at_most(_KERNEL_ROWS)
    distances, gammas, weights = mean_square_distances(data.z, data.z), [], []
    for gamma in (0.01, 0.1, 0.5):
        squares, vectors = np.linalg.eigh(np.exp(-gamma * distances))
        penalties = gamma * np.logspace(2, -3, 11)
        shrunk = (vectors.T @ data.deviations)[:, None] / (squares[:, None] + penalties)[..., None]
        weights.append(np.tensordot(vectors, shrunk, 1))
        gammas += [gamma] * len(penalties)
    return _kernel(data, np.array(gammas), np.concatenate(weights, axis=1), data.y.mean(axis=0))


def svm(data: Training) -> Kernel:
    """Support vector regression with a Gaussian kernel, on a standardised target."""
    from sklearn.svm import SVR

    data, gamma, costs = data.at_most(_KERNEL_ROWS), 0.5, (0.3, 1.0, 3.0, 10.0)
    kernel = np.exp(-gamma * mean_square_distances(data.z, data.z))
    weights = np.zeros((len(kernel), len(costs), data.y.shape[1]))
    intercept = np.tile(data.y.mean(axis=0), (len(costs), 1))
    for setting, output in np.ndindex(intercept.shape):
        sd = data.y[:, output].std() or 1.0
        fitted = SVR(kernel="precomputed", C=costs[setting]).fit(kernel, data.deviations[:, output] / sd)
        weights[fitted.support_, setting, output] = sd * fitted.dual_coef_[0]
        intercept[setting, output] += sd * fitted.intercept_[0]
    return _kernel(data, np.full(len(costs), gamma), weights, intercept)


def knn(data: Training) -> Neighbours:
    data = data.at_most(_NEIGHBOUR_ROWS)
    return Neighbours(data.centre, data.scale, data.z, data.y, np.minimum([25, 15, 9, 5, 3], len(data.x)))


def _penalised(data: Training, penalties: np.ndarray) -> Linear:
    squares, basis, products = data.spectrum
    return data.linear(np.tensordot(basis, products[:, None] / (squares[:, None] + penalties)[..., None], 1))


def _krylov_path(squares: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Conjugate gradients on diag(squares) w = products, re-orthogonalised: (len(squares), components)."""
    weights, path = np.zeros_like(products), []
    directions = np.zeros((0, len(squares)))
    for _ in range(_COMPONENTS):
        direction = residual = products - squares * weights
        if residual @ residual > 1e-20 * (products @ products):
            for _ in range(2):
                direction = direction - (directions @ (squares * direction)) @ directions
            direction = direction / np.sqrt(direction @ (squares * direction))
            directions = np.vstack([directions, direction])
            weights = weights + direction * (direction @ residual)
        path.append(weights)
    return np.stack(path, axis=1)


def _kernel(data: Training, gamma: np.ndarray, weights: np.ndarray, intercept: np.ndarray) -> Kernel:
    return Kernel(data.centre, data.scale, data.z, gamma, weights, intercept + np.zeros(weights.shape[1:]))
