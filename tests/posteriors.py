"""The seven reference posteriors, as functions (x, gradient, data) -> log density that numba can compile."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

NAMES = (
    "arK",
    "earnings_height",
    "eight_schools_noncentered",
    "kidiq_momiq",
    "kilpisjarvi",
    "low_dim_gauss_mix",
    "sblrc_blr",
)
FREE, POSITIVE = (None, None), (0, None)


class Posterior(NamedTuple):
    density: object
    data: np.ndarray
    bounds: list
    reported: object  # from draws to the quantities of the reference
    reference: dict

    @property
    def init(self):
        return [0.5 if low == 0 else 0.0 for low, _ in self.bounds]

    def __call__(self, x):
        gradient = np.empty(len(x))
        with np.errstate(all="ignore"):  # early steps go far out
            return self.density(x, gradient, self.data), gradient


def regression(x, gradient, data):
    """Row 0 has the coefficients' prior means, row 1 their precisions, and the others are (X, y). The last entries of
    those two rows are the scale of a half-Cauchy prior on sigma, and the precision of a half-normal one."""
    d, n, sigma = len(x) - 1, len(data) - 2, x[-1]
    offsets, cauchy, normal = x[:d] - data[0, :d], data[0, d], data[1, d]
    residuals = data[2:, d] - (data[2:, :d] * x[:d]).sum(axis=1)
    squares = (residuals**2).sum() / sigma**2
    gradient[:d] = (data[2:, :d].T * residuals).sum(axis=1) / sigma**2 - data[1, :d] * offsets
    gradient[d] = (squares - n) / sigma - 2 * sigma / (cauchy**2 + sigma**2) - normal * sigma
    prior = -0.5 * (data[1, :d] * offsets**2).sum() - np.log1p((sigma / cauchy) ** 2) - 0.5 * normal * sigma**2
    return prior - n * np.log(sigma) - 0.5 * squares


def schools(x, gradient, data):
    z, mu, tau = x[:8], x[8], x[9]
    residuals = (data[0] - mu - tau * z) / data[1]
    pulls = residuals / data[1]
    gradient[:8] = tau * pulls - z
    gradient[8], gradient[9] = pulls.sum() - mu / 25, (pulls * z).sum() - 2 * tau / (25 + tau**2)
    return -0.5 * ((residuals**2).sum() + (z**2).sum() + mu**2 / 25) - np.log1p(tau**2 / 25)


def two_normals(x, gradient, data):
    """x is mu[1], mu[2] - mu[1], both sigmas, and theta."""
    low, high, s, t, theta = x[0], x[0] + x[1], x[2], x[3], x[4]
    u, v = (data[0] - low) / s, (data[0] - high) / t
    first = np.log(theta / s) - 0.5 * u**2
    both = np.logaddexp(first, np.log((1 - theta) / t) - 0.5 * v**2)
    share = np.exp(first - both)
    gradient[1] = ((1 - share) * v).sum() / t - high / 4
    gradient[0] = (share * u).sum() / s - low / 4 + gradient[1]
    gradient[2], gradient[3] = (share * (u**2 - 1)).sum() / s - s / 4, ((1 - share) * (v**2 - 1)).sum() / t - t / 4
    gradient[4] = (share.sum() + 4) / theta - ((1 - share).sum() + 4) / (1 - theta)
    return both.sum() - (low**2 + high**2 + s**2 + t**2) / 8 + 4 * np.log(theta * (1 - theta))


def _regression(X, y, means=0, sds=np.inf, cauchy=np.inf, normal=np.inf):
    d = np.shape(X)[1]
    head = [[*np.broadcast_to(means, d), cauchy], [*np.broadcast_to(sds, d).astype(float) ** -2, normal**-2.0]]
    return regression, np.vstack([head, np.column_stack([X, y])]), [FREE] * d + [POSITIVE], lambda draws: draws


def _with_ones(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def _thetas(draws):
    return np.concatenate([draws[..., 8:9] + draws[..., 9:] * draws[..., :8], draws[..., 8:]], axis=-1)


def load(folder, name):
    file = json.loads(Path(folder, "posteriors", name + ".json").read_text())
    d = file["data"]
    parts = {
        "arK": lambda: _regression(_with_ones(*(d["y"][5 - k : -k] for k in range(1, 6))), d["y"][5:], 0, 10, 2.5),
        "earnings_height": lambda: _regression(_with_ones(d["height"]), d["earn"]),
        "kidiq_momiq": lambda: _regression(_with_ones(d["mom_iq"]), d["kid_score"], cauchy=2.5),
        "kilpisjarvi": lambda: _regression(
            _with_ones(d["x"]), d["y"], [d["pmualpha"], d["pmubeta"]], [d["psalpha"], d["psbeta"]]
        ),
        "sblrc_blr": lambda: _regression(d["X"], d["y"], 0, 10, normal=10),
        "eight_schools_noncentered": lambda: (
            schools,
            np.array([d["y"], d["sigma"]], float),
            [FREE] * 9 + [POSITIVE],
            _thetas,
        ),
        "low_dim_gauss_mix": lambda: (
            two_normals,
            np.array([d["y"]]),
            [FREE, POSITIVE, POSITIVE, POSITIVE, (0, 1)],
            lambda draws: draws + draws[..., :1] * [0, 1, 0, 0, 0],
        ),
    }[name]()
    exact = {key: value | {"mcse": 0, "mcse_sd": 0} for key, value in file.get("quadrature", {}).items()}
    return Posterior(*parts, file["reference"] | exact)
