"""Mixtures of other families in vectorised NumPy, as a careful user would write them.

Each class has `joint(X)`, the log scores (n_components, n_rows) up to a term that `shared(X)` gives, and
`update(X, responsibilities)`.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln


class Plain:
    def __init__(self, weights, first, *others):
        self.weights, self.first, self.others = weights, first, others

    def prepared(self, X):
        return X.astype(self.first.dtype, copy=False)

    def shared(self, X):
        return 0

    def posterior(self, X):
        joint = self.joint(X)
        peak = joint.max(axis=0)
        np.exp(np.subtract(joint, peak, out=joint), out=joint)
        total = joint.sum(axis=0)
        return joint, total, peak

    def score_samples(self, X):
        _, total, peak = self.posterior(self.prepared(X))
        return np.log(total) + peak + self.shared(X)

    def fit(self, X, n_iter):
        X = self.prepared(X)
        for _ in range(n_iter):
            shares, total, peak = self.posterior(X)
            self.bound = (np.log(total) + peak).mean()
            shares /= total
            self.weights = shares.mean(axis=1)
            self.update(X, shares)
        return self.weights


class Bernoulli(Plain):
    def joint(self, X):
        zeros = np.log1p(-self.first)
        return (np.log(self.first) - zeros) @ X.T + (np.log(self.weights) + zeros.sum(axis=1))[:, None]

    def update(self, X, shares):
        self.first = shares @ X / (len(X) * self.weights[:, None])


class Poisson(Bernoulli):
    def joint(self, X):
        return np.log(self.first) @ X.T + (np.log(self.weights) - self.first.sum(axis=1))[:, None]

    def shared(self, X):
        return -gammaln(np.arange(X.max() + 1) + 1)[X].sum(axis=1)


class Categorical(Plain):
    """`first` is (n_features, n_components, n_categories)."""

    def prepared(self, X):
        return np.ascontiguousarray(X.T)

    def joint(self, columns):
        joint = np.log(self.weights)[:, None].repeat(columns.shape[1], axis=1)
        for table, column in zip(np.log(self.first), columns, strict=True):
            joint += table.take(column, axis=1)
        return joint

    def update(self, columns, shares):
        counts = np.array([[np.bincount(column, share, self.first.shape[2]) for share in shares] for column in columns])
        self.first = counts / counts.sum(axis=2, keepdims=True)


class Student(Plain):
    """With fixed degrees of freedom."""

    def joint(self, X):
        (shapes, df), d = self.others, X.shape[1]
        roots = np.linalg.cholesky(shapes)
        self.distances = np.empty((len(roots), len(X)), X.dtype)
        for mean, root, out in zip(self.first, roots, self.distances, strict=True):
            white = (X - mean) @ solve_triangular(root, np.eye(d, dtype=X.dtype), lower=True).T
            np.einsum("ij,ij->i", white, white, out=out)
        peaks = np.log(self.weights) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        peaks += gammaln((df + d) / 2) - gammaln(df / 2) - d / 2 * np.log(df * np.pi)
        return peaks[:, None] - (df + d) / 2 * np.log1p(self.distances / df)

    def update(self, X, shares):
        shapes, df = self.others[0].copy(), self.others[1]
        shares *= (df + X.shape[1]) / (df + self.distances)
        totals = shares.sum(axis=1)
        self.first = shares @ X / totals[:, None]
        for k, mean in enumerate(self.first):
            centred = X - mean
            shapes[k] = (centred.T * shares[k]) @ centred / totals[k]
        self.others = shapes, df
