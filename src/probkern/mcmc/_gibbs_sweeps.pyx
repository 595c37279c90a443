"""Gibbs sweeps of the native targets. Each object is one chain, with its own state and random stream."""
cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, exp, log, sqrt
from libc.string cimport memcpy, memset
from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport random_chisquare, random_standard_gamma, random_standard_normal

from probkern._core._dispatch cimport kernels_for
from probkern._core._jobs cimport now
from probkern._core.ckernels cimport ck_kernels
from probkern.mcmc._walker cimport is_alarmed

import numpy as np

cdef enum:
    TILE = 64  # rows
    MARGIN = 16  # words


cdef object private(values, dtype=np.float64):
    """A flat copy that shares no cache line with another chain's."""
    return np.pad(np.ravel(values).astype(dtype), MARGIN)[MARGIN:MARGIN + np.size(values)]


cdef class Sweeper:
    cdef object rng  # owns the bits
    cdef bitgen_t* bits
    cdef Py_ssize_t thin, dim
    cdef public list alarm  # as a Walker's

    def __init__(self, rng, Py_ssize_t thin, Py_ssize_t dim):
        self.rng, self.thin, self.dim, self.alarm = rng, thin, dim, []
        self.bits = <bitgen_t*>PyCapsule_GetPointer(rng.bit_generator.capsule, "BitGenerator")

    cdef int sweep(self) except -1 nogil:
        """Update everything once."""
        return 0

    cdef void record(self, double* row) noexcept nogil:
        """Write the state as `dim` values."""

    def advance(self, double[:, ::1] draws not None, stats):
        cdef Py_ssize_t i, sweep
        cdef double last_check = now()
        if draws.shape[1] != self.dim:
            raise ValueError(f"Expected rows of {self.dim} values, not {draws.shape[1]}.")
        with nogil:
            for i in range(draws.shape[0]):
                for sweep in range(self.thin):
                    self.sweep()
                    if sweep % 8 == 7 and is_alarmed(self.alarm, &last_check):
                        with gil:
                            raise self.alarm[0]
                self.record(&draws[i, 0])


cdef inline Py_ssize_t pick(bitgen_t* bits, double* weights, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    """An index with odds by weight, never one of weight 0. Leaves the running sums in `weights`."""
    cdef Py_ssize_t i, chosen = 0
    for i in range(1, n):
        weights[i * step] += weights[(i - 1) * step]
    cdef double level = bits.next_double(bits.state) * weights[(n - 1) * step]
    for i in range(n - 1):  # counted, as a search would mispredict
        chosen += weights[i * step] <= level
    return chosen


# ---- Multivariate normal ----

@cython.final
cdef class NormalSweeper(Sweeper):
    """Given the rest, the standardised coordinate z[i] is normal about slopes[i] @ z, with sd spreads[i]."""

    cdef const double[:, ::1] slopes
    cdef const double[::1] spreads, mean, scales
    cdef double[::1] z

    def __init__(self, rng, thin, mean, scales, slopes, spreads, start):
        super().__init__(rng, thin, len(mean))
        self.mean, self.scales, self.slopes, self.spreads, self.z = mean, scales, slopes, spreads, private(start)

    cdef int sweep(self) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.dim):
            self.z[i] = dot(&self.slopes[i, 0], &self.z[0], self.dim)
            self.z[i] += self.spreads[i] * random_standard_normal(self.bits)
        return 0

    cdef void record(self, double* row) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.dim):
            row[i] = self.mean[i] + self.scales[i] * self.z[i]


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(n):
        total += a[i] * b[i]
    return total


# ---- Bayesian network ----

cdef struct Block:
    Py_ssize_t n_settings
    Py_ssize_t n_weighing  # the first of its factors, whose product is its conditional
    Py_ssize_t n_factors  # all that it has an axis in
    Py_ssize_t in_logs  # the product could underflow


@cython.final
cdef class NetworkSweeper(Sweeper):
    """Keeps each factor's place in its table, so that a candidate costs one addition and one load per factor.

    `plan` is a `_gibbs_plan.Plan`, and `settings` has one for each block to start from.
    """

    cdef const Py_ssize_t[:, ::1] blocks, columns
    cdef const Py_ssize_t[::1] factors, shifts
    cdef const double[::1] entries, logs, codes
    cdef Py_ssize_t[::1] places, settings
    cdef double[::1] weights

    def __init__(self, rng, thin, plan, settings):
        super().__init__(rng, thin, len(plan.columns))
        self.blocks, self.columns, self.factors, self.shifts = plan.blocks, plan.columns, plan.factors, plan.shifts
        self.entries, self.logs, self.codes = plan.entries, plan.logs, plan.codes
        self.settings, self.places = private(settings, np.intp), private(plan.places(settings), np.intp)
        self.weights = private(np.zeros(plan.blocks[:, 0].max()))

    cdef int sweep(self) except -1 nogil:
        cdef const Block* block = <const Block*>&self.blocks[0, 0]
        cdef const Py_ssize_t* factors = &self.factors[0]
        cdef const Py_ssize_t* shifts = &self.shifts[0]
        cdef Py_ssize_t b, n
        for b in range(self.blocks.shape[0]):
            n = block[b].n_settings
            if n == 2:  # constants let the compiler unroll the common sizes
                self.update(b, block + b, 2, factors, shifts)
            elif n == 3:
                self.update(b, block + b, 3, factors, shifts)
            elif n > 1:
                self.update(b, block + b, n, factors, shifts)
            factors += block[b].n_factors
            shifts += block[b].n_factors * n
        return 0

    cdef inline void update(self, Py_ssize_t b, const Block* block, Py_ssize_t n, const Py_ssize_t* factors,
                            const Py_ssize_t* shifts) noexcept nogil:
        cdef Py_ssize_t f, s, new, old = self.settings[b]
        cdef Py_ssize_t* places = &self.places[0]
        cdef double* weights = &self.weights[0]
        cdef const double* table
        if block.in_logs:
            self.weigh_in_logs(block, old, factors, shifts)
        else:
            for s in range(n):
                weights[s] = 1
            for f in range(block.n_weighing):
                table = &self.entries[places[factors[f]] - shifts[f * n + old]]
                for s in range(n):
                    weights[s] *= table[shifts[f * n + s]]
        self.settings[b] = new = pick(self.bits, weights, n, 1)
        for f in range(block.n_factors):
            places[factors[f]] += shifts[f * n + new] - shifts[f * n + old]

    cdef void weigh_in_logs(self, const Block* block, Py_ssize_t old, const Py_ssize_t* factors,
                            const Py_ssize_t* shifts) noexcept nogil:
        cdef Py_ssize_t f, s, n = block.n_settings
        cdef double peak = -INFINITY
        for s in range(n):
            self.weights[s] = 0
            for f in range(block.n_weighing):
                self.weights[s] += self.logs[self.places[factors[f]] - shifts[f * n + old] + shifts[f * n + s]]
            peak = max(peak, self.weights[s])
        for s in range(n):
            self.weights[s] = exp(self.weights[s] - peak)

    cdef void record(self, double* row) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.dim):
            row[i] = self.codes[self.columns[i, 1] + self.settings[self.columns[i, 0]]]


# ---- Gaussian mixture ----

@cython.final
cdef class MixtureSweeper(Sweeper):
    """Draws each row's component, and then the parameters given the rows' moments. No label is stored.

    `columns` is the data, (d, n). Matrices are (d, d), and their factors lower triangular.
    """

    cdef const ck_kernels* kernels
    cdef const double[:, ::1] columns, prior_scatter
    cdef const double[::1] prior_mean
    cdef double concentration, prior_count, prior_freedom
    cdef Py_ssize_t k, d
    cdef double[::1] weights, log_heights, counts, scores, centred, vector
    cdef double[:, ::1] means, sums, roots, whiteners, scatters, work

    def __init__(self, rng, thin, columns, prior, means):
        k, d = self.k, self.d = means.shape
        super().__init__(rng, thin, k * (1 + d + d * d))
        self.kernels, self.columns = kernels_for(sizeof(double)), columns
        self.concentration, self.prior_mean, self.prior_count, self.prior_freedom, self.prior_scatter = prior
        self.weights, self.log_heights, self.counts = [private(np.zeros(k)) for _ in range(3)]
        self.scores, self.centred = private(np.zeros(k * TILE)), private(np.zeros(d * TILE))
        self.vector, self.work = private(np.zeros(d)), private(np.zeros(2 * d * d)).reshape(2, -1)
        self.means, self.sums = [private(means).reshape(k, d) for _ in range(2)]
        # The first sweep sees equal spheres about the means.
        spheres = np.tile(np.eye(d), (k, 1))
        self.roots, self.scatters = [private(spheres).reshape(k, -1) for _ in range(2)]
        self.whiteners = private(10 * spheres).reshape(k, -1)

    cdef int sweep(self) except -1 nogil:
        cdef Py_ssize_t c, r, tile, n_rows, n = self.columns.shape[1]
        memset(&self.counts[0], 0, self.k * sizeof(double))
        memset(&self.sums[0, 0], 0, self.k * self.d * sizeof(double))
        memset(&self.scatters[0, 0], 0, self.k * self.d * self.d * sizeof(double))
        for tile in range((n + TILE - 1) // TILE):
            n_rows = min(<Py_ssize_t>TILE, n - tile * TILE)
            for c in range(self.k):
                self.score(c, tile * TILE, n_rows)
            self.exponentiate()
            for r in range(n_rows):
                self.add(pick(self.bits, &self.scores[r], self.k, TILE), &self.columns[0, tile * TILE + r], n, 1)
        for c in range(self.k):
            self.draw_component(c)
        return 0

    cdef void score(self, Py_ssize_t c, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
        """One row per lane. Lanes past the last row hold stale values that nothing picks from."""
        cdef Py_ssize_t i, j, r
        cdef double[TILE] z
        cdef double value
        cdef double* scores = &self.scores[c * TILE]
        cdef double* centred = &self.centred[0]
        for r in range(TILE):
            scores[r] = self.log_heights[c]
        for i in range(self.d):
            value = self.means[c, i]
            for r in range(n_rows):
                centred[i * TILE + r] = self.columns[i, start + r] - value
            memset(z, 0, sizeof(z))
            for j in range(i + 1):
                value = self.whiteners[c, i * self.d + j]
                for r in range(TILE):
                    z[r] += value * centred[j * TILE + r]
            for r in range(TILE):
                scores[r] -= 0.5 * z[r] * z[r]

    cdef void exponentiate(self) noexcept nogil:
        cdef Py_ssize_t c, r
        cdef double[TILE] peaks
        cdef double* scores = &self.scores[0]
        memcpy(peaks, scores, sizeof(peaks))
        for c in range(1, self.k):
            for r in range(TILE):
                peaks[r] = max(peaks[r], scores[c * TILE + r])
        for c in range(self.k):
            for r in range(TILE):  # the floor keeps clear of slow subnormals
                scores[c * TILE + r] = max(scores[c * TILE + r] - peaks[r], -700.0)
        self.kernels.exp(scores, self.k * TILE, scores)

    cdef inline void add(self, Py_ssize_t c, const double* x, Py_ssize_t step, double weight) noexcept nogil:
        """Moments are taken about the component's current mean, so that little cancels."""
        cdef Py_ssize_t i, j
        cdef double weighted
        cdef double* offset = &self.vector[0]
        cdef double* scatter = &self.scatters[c, 0]
        self.counts[c] += weight
        for i in range(self.d):
            offset[i] = x[i * step] - self.means[c, i]
            weighted = weight * offset[i]
            self.sums[c, i] += weighted
            for j in range(i + 1):
                scatter[i * self.d + j] += weighted * offset[j]

    cdef int draw_component(self, Py_ssize_t c) except -1 nogil:
        """Its weight, up to a common factor, and its covariance and mean from their normal-inverse-Wishart."""
        cdef Py_ssize_t i, j, d = self.d
        cdef double n_rows = self.counts[c]
        cdef double* scatter = &self.scatters[c, 0]
        cdef double* root = &self.roots[c, 0]
        cdef double* bartlett = &self.work[0, 0]
        self.add(c, &self.prior_mean[0], 1, self.prior_count)  # the prior acts as a weighted row
        for i in range(d):
            for j in range(i + 1):
                scatter[i * d + j] += self.prior_scatter[i, j] - self.sums[c, i] * self.sums[c, j] / self.counts[c]
            for j in range(i):
                bartlett[i * d + j] = random_standard_normal(self.bits)
            bartlett[i * d + i] = sqrt(random_chisquare(self.bits, self.prior_freedom + n_rows - (d - 1 - i)))
        if not factor(scatter, d):
            with gil:
                raise ValueError("A component's covariance is singular to rounding. Use a larger covariance_prior.")
        invert(bartlett, d, &self.work[1, 0])
        multiply(scatter, &self.work[1, 0], d, root)
        invert(root, d, &self.whiteners[c, 0])

        self.weights[c] = random_standard_gamma(self.bits, self.concentration + n_rows)
        self.log_heights[c] = log(self.weights[c])
        for i in range(d):
            self.vector[i] = random_standard_normal(self.bits) / sqrt(self.counts[c])
            self.means[c, i] += self.sums[c, i] / self.counts[c] + dot(root + i * d, &self.vector[0], i + 1)
            self.log_heights[c] -= log(root[i * d + i])
        return 0

    cdef void record(self, double* row) noexcept nogil:
        cdef Py_ssize_t c, i, j, k = self.k, d = self.d
        cdef double total = 0
        cdef double* covariances = row + k + k * d
        for c in range(k):
            total += self.weights[c]
        memcpy(row + k, &self.means[0, 0], k * d * sizeof(double))
        for c in range(k):
            row[c] = self.weights[c] / total
            for i in range(d):
                for j in range(d):
                    covariances[(c * d + i) * d + j] = dot(&self.roots[c, i * d], &self.roots[c, j * d], min(i, j) + 1)


# These read and write lower triangles only. LAPACK's threads would change the bits.

cdef bint factor(double* a, Py_ssize_t d) noexcept nogil:
    """Cholesky in place, and whether it succeeded."""
    cdef Py_ssize_t i, j
    cdef double pivot
    for i in range(d):
        for j in range(i):
            a[i * d + j] = (a[i * d + j] - dot(a + i * d, a + j * d, j)) / a[j * d + j]
        pivot = a[i * d + i] - dot(a + i * d, a + i * d, i)
        if not 0 < pivot < INFINITY:
            return False
        a[i * d + i] = sqrt(pivot)
    return True


cdef void invert(const double* a, Py_ssize_t d, double* out) noexcept nogil:
    cdef Py_ssize_t i, j, m
    cdef double total
    for i in range(d):
        for j in range(i + 1):
            total = i == j
            for m in range(j, i):
                total -= a[i * d + m] * out[m * d + j]
            out[i * d + j] = total / a[i * d + i]


cdef void multiply(const double* a, const double* b, Py_ssize_t d, double* out) noexcept nogil:
    cdef Py_ssize_t i, j, m
    for i in range(d):
        for j in range(i + 1):
            out[i * d + j] = 0
            for m in range(j, i + 1):
                out[i * d + j] += a[i * d + m] * b[m * d + j]
