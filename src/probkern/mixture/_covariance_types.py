"""The four covariance types, as data.

Inside, covariances are always a stack: matrices (k, d, d), or variances (k, d) if diagonal, with
k = 1 where they are tied. Only the public attributes drop the axes that a type shares.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import one_of
from probkern._core.intake import checked_floats
from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.mixture._updates import factor_variances, shares_of
from probkern.stats._cholesky import factor
from probkern.stats._factors import check_entries


class CovarianceType(NamedTuple):
    diagonal: bool
    tied: bool = False  # across components
    isotropic: bool = False  # across features

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (d, d) if self.tied else (k,) if self.isotropic else (k, d) if self.diagonal else (k, d, d)

    def n_parameters(self, k: int, d: int) -> int:
        return (1 if self.tied else k) * (1 if self.isotropic else d if self.diagonal else d * (d + 1) // 2)

    def pool(self, stack: Floats, counts: Floats) -> Floats:
        """From each component's own covariance to the best one of this type."""
        if self.tied:
            return np.asarray(np.einsum("k,kij->ij", shares_of(counts), stack))[None]
        if self.isotropic:
            stack[:] = np.add.reduce(stack, 1, keepdims=True) / stack.shape[1]
        return stack

    def public(self, stack: Floats) -> Floats:
        return stack[0] if self.tied else stack[:, 0] if self.isotropic else stack

    def stack(self, value: ArrayLike, name: str, k: int, d: int) -> Floats:
        """A caller's covariances or precisions, checked."""
        array = checked_floats(value, name, self.shape(k, d))
        stack = array[None] if self.tied else array[:, None].repeat(d, axis=1) if self.isotropic else array
        if (failed := np.isnan(self.factor(stack)[1])).any():
            i = failed.argmax()
            member = name if self.tied else f"{name}[{i}]"
            if not self.diagonal:
                check_entries(stack[i], member)
            raise ValueError(f"{member} must be {'positive' if self.diagonal else 'positive definite'}.")
        return stack

    def factor(self, stack: Floats) -> tuple[Floats, Floats]:
        """Whiteners and log determinants. Both are NaN for a member that is not positive definite."""
        return factor_variances(stack) if self.diagonal else factor(stack)[:2]

    def invert(self, stack: Floats) -> Floats:
        """Covariances to precisions, or back."""
        return 1 / stack if self.diagonal else self.square(self.factor(stack)[0].mT)

    def outer(self, vectors: Floats) -> Floats:
        """The stack of each vector times itself."""
        return vectors**2 if self.diagonal else vectors[:, :, None] * vectors[:, None]

    def square(self, roots: Floats) -> Floats:
        if self.diagonal:
            return roots**2
        with serial_blas(roots.shape[-1]):
            return roots @ roots.mT


COVARIANCE_TYPES = {
    "full": CovarianceType(diagonal=False),
    "tied": CovarianceType(diagonal=False, tied=True),
    "diag": CovarianceType(diagonal=True),
    "spherical": CovarianceType(diagonal=True, isotropic=True),
}
COVARIANCE_TYPE = one_of(*COVARIANCE_TYPES)


def kind_named(name: str) -> CovarianceType:
    COVARIANCE_TYPE.check("covariance_type", name)
    return COVARIANCE_TYPES[name]
