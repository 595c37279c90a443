"""The baseline: what a careful user would write with vectorised NumPy alone."""

import numpy as np


def logsumexp(x, axis):
    peak = x.max(axis, keepdims=True)
    terms = x - peak
    return np.log(np.exp(terms, out=terms).sum(axis)) + peak.squeeze(axis)


def softmax(x, axis):
    terms = x - x.max(axis, keepdims=True)
    np.exp(terms, out=terms)
    terms /= terms.sum(axis, keepdims=True)
    return terms


def gaussian_constants(covariances, dtype):
    """Upper triangles that whiten from the right, and the logs of the normalising constants."""
    roots = np.linalg.cholesky(covariances)
    log_norms = -0.5 * np.linalg.slogdet(2 * np.pi * covariances)[1]
    return np.ascontiguousarray(np.linalg.inv(roots).mT, dtype), log_norms.astype(dtype)


def gaussian_logpdf(X, mean, whitener, log_norm):
    white = (X - mean) @ whitener
    return log_norm - 0.5 * np.einsum("ij,ij->i", white, white)


class Mixture:
    """Full covariances, with the scores held as (n_components, n_samples), the faster way round."""

    def __init__(self, weights, means, covariances, dtype):
        self.means = means.astype(dtype)
        self.whiteners, log_norms = gaussian_constants(covariances, dtype)
        self.constants = log_norms + np.log(weights).astype(dtype)

    def joint(self, X):
        return np.stack(
            [gaussian_logpdf(X, *each) for each in zip(self.means, self.whiteners, self.constants, strict=True)]
        )

    def score_samples(self, X):
        return logsumexp(self.joint(X), 0)

    def predict_proba(self, X):
        return softmax(self.joint(X), 0).T

    def predict(self, X):
        return self.joint(X).argmax(0)


def em_means(X, weights, means, covariances, n_iter, reg_covar):
    for _ in range(n_iter):
        shares = Mixture(weights, means, covariances, X.dtype).predict_proba(X).T
        counts = shares.sum(axis=1)
        weights, means = counts / len(X), shares @ X / counts[:, None]
        scaled = ((X - mean) * np.sqrt(share)[:, None] for mean, share in zip(means, shares, strict=True))
        covariances = np.stack([z.T @ z for z in scaled]) / counts[:, None, None] + reg_covar * np.eye(X.shape[1])
    return means
