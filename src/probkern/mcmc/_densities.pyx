"""The log densities of probkern's distributions, with their gradients."""
cimport cython
from libc.math cimport INFINITY, exp, log, log1p

from probkern._core._dispatch cimport current_formulas, formula_named
from probkern._core.ckernels cimport (
    CK_A,
    CK_ALIGNMENT,
    CK_B,
    CK_LOC,
    CK_N_OPERANDS,
    CK_SCALE,
    CK_X,
    ck_operand,
    round_up,
)
from probkern.mcmc._target cimport SUCCESS, Target

import numpy as np

cdef enum Family:
    BETA, CAUCHY, CHI2, EXPON, GAMMA, INVGAMMA, LAPLACE, LOGNORM, NORM, STUDENT, UNIFORM

FAMILIES = {"beta": BETA, "cauchy": CAUCHY, "chi2": CHI2, "expon": EXPON, "gamma": GAMMA, "invgamma": INVGAMMA,
            "laplace": LAPLACE, "lognorm": LOGNORM, "norm": NORM, "t": STUDENT, "uniform": UNIFORM}


cdef inline double power_slope(double power, double z) noexcept nogil:
    """Of log(z^power), which is flat at z = 0 too if the power is 0."""
    return power / z if power else 0


cdef inline double standard_slope(Family family, double z, double a, double b) noexcept nogil:
    """The derivative of the log density, before loc and scale."""
    if family == NORM:
        return -z
    if family == STUDENT:
        return -(a + 1) / (a / z + z) if a < INFINITY else -z
    if family == CAUCHY:
        return -2 / (1 / z + z)
    if family == LAPLACE:
        return <int>(z < 0) - <int>(z > 0)
    if family == EXPON:
        return -1
    if family == GAMMA:
        return power_slope(a - 1, z) - 1
    if family == CHI2:
        return power_slope(a / 2 - 1, z) - 0.5
    if family == INVGAMMA:
        return (1 / z - (a + 1)) / z
    if family == LOGNORM:
        return -(1 + log(z) / a / a) / z
    if family == BETA:
        return power_slope(a - 1, z) - power_slope(b - 1, 1 - z)
    return 0


@cython.final
cdef class Independent(Target):
    """Coordinates from one univariate family. The rows of `parameters` are (*shapes, loc, scale)."""

    cdef Family family
    cdef int formula
    cdef const double[:, ::1] operands

    def __init__(self, str family, parameters):
        self.family, self.formula = FAMILIES[family], formula_named(f"{family}.logpdf")
        self.dim = parameters.shape[1]
        self.scratch_size = self.dim * sizeof(double)
        operands = np.ones((CK_N_OPERANDS, self.dim))
        operands[[CK_A, CK_B][:len(parameters) - 2] + [CK_LOC, CK_SCALE]] = parameters
        self.operands = operands

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef double scale, total = 0
        cdef double* terms = <double*>scratch
        cdef ck_operand[CK_N_OPERANDS] operands
        for i in range(CK_N_OPERANDS):
            operands[i] = ck_operand(&self.operands[i, 0], True, False)
        operands[<int>CK_X].data = x
        current_formulas().evaluate(self.formula, operands, self.dim, terms)
        for i in range(self.dim):
            total += terms[i]
            scale = self.operands[<int>CK_SCALE, i]
            gradient[i] = standard_slope(self.family, (x[i] - self.operands[<int>CK_LOC, i]) / scale,
                                         self.operands[<int>CK_A, i], self.operands[<int>CK_B, i]) / scale
        log_density[0] = total
        return SUCCESS


@cython.final
cdef class Ellipsoid(Target):
    """A multivariate t, or with an infinite df a normal. (x - centre) @ whitener is white; a vector is a diagonal."""

    cdef const double[::1] centre, whitener, transposed
    cdef double log_peak, df
    cdef bint diagonal

    def __init__(self, centre, whitener, double log_peak, double df):
        self.centre, self.whitener, self.transposed = centre.flatten(), whitener.flatten(), whitener.T.flatten()
        self.dim, self.diagonal, self.log_peak, self.df = len(centre), whitener.ndim == 1, log_peak, df
        self.scratch_size = self.dim * sizeof(double)

    cdef void multiply(self, const double* matrix, const double* x, double* out) noexcept nogil:
        cdef Py_ssize_t i
        if self.diagonal:
            for i in range(self.dim):
                out[i] = matrix[i] * x[i]
        else:
            combine_rows(matrix, x, self.dim, self.dim, out)

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef double square = 0, pull = 1
        cdef double* white = <double*>scratch
        for i in range(self.dim):
            gradient[i] = x[i] - self.centre[i]
        self.multiply(&self.whitener[0], gradient, white)
        for i in range(self.dim):
            square += white[i] * white[i]
        if self.df < INFINITY:
            pull = (self.df + self.dim) / (self.df + square)
            square = (self.df + self.dim) * log1p(square / self.df)
        for i in range(self.dim):
            white[i] *= -pull
        self.multiply(&self.transposed[0], white, gradient)
        log_density[0] = self.log_peak - square / 2
        return SUCCESS


@cython.final
cdef class Term:
    """A link in a list of weighted targets, which unlike a tuple can be walked without the GIL."""

    cdef Target target
    cdef double log_weight
    cdef Term rest

    def __init__(self, Target target not None, double weight, Term rest):
        self.target, self.log_weight, self.rest = target, log(weight), rest


@cython.final
cdef class WeightedSum(Target):
    """A mixture of targets of one dimension, with positive weights."""

    cdef Term first
    cdef tuple targets
    cdef Py_ssize_t own_size  # of the scratch; the rest is the terms'

    def __init__(self, targets, weights):
        cdef Target target
        self.targets, self.dim = tuple(targets), targets[0].dim
        self.own_size = round_up(self.dim * sizeof(double), CK_ALIGNMENT)
        for target, weight in zip(targets, weights):
            self.first = Term(target, weight, self.first)
            self.scratch_size = max(self.scratch_size, self.own_size + target.scratch_size)
            self.needs_gil |= target.needs_gil

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        # The density so far is exp(peak) * total.
        cdef double score, share, fade, peak = -INFINITY, total = 0
        cdef double* slope = <double*>scratch
        cdef void* term = <void*>self.first  # a pointer, so that threads count no references
        cdef Py_ssize_t i
        cdef int status
        for i in range(self.dim):
            gradient[i] = 0
        while term != <void*>None:
            status = (<Term>term).target.evaluate(x, slope, &score, scratch + self.own_size)
            if status != SUCCESS:
                return status
            score += (<Term>term).log_weight
            term = <void*>(<Term>term).rest
            if score == -INFINITY:
                continue
            if score > peak:
                share, fade, peak = 1, exp(peak - score), score
            else:
                share, fade = exp(score - peak), 1
            total = fade * total + share
            for i in range(self.dim):
                # A term too small to count may have an infinite slope.
                gradient[i] = (fade * gradient[i] if fade else 0) + (share * slope[i] if share else 0)
        for i in range(self.dim):
            gradient[i] /= total
        log_density[0] = peak + log(total)
        return SUCCESS

    cdef object failure(self):
        return self.cause() or Target.failure(self)

    cdef object cause(self):
        cdef Target target
        for target in self.targets:
            error = (<WeightedSum>target).cause() if isinstance(target, WeightedSum) else target.error
            if error is not None:
                return error
