"""Climbs a `Likelihood` from least squares by BFGS. A pass costs as the columns do, not as their square."""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, M_SQRT1_2, fabs, log, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport daxpy, ddot, dgemv, dscal

from probkern._core._arrays cimport doubles, packed, zeros
from probkern._core._dispatch cimport kernels_for
from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile
from probkern.regression._passes cimport PairedJob

from probkern._core.progress import tick

cnp.import_array()

cdef double NOISE = 4e-15  # of the objective, relative to its size
cdef int MOST_HALVINGS = 6
cdef int ONE = 1


@cython.final
cdef class Slopes(PairedJob):
    """Its totals are the sums of `add_slopes`, and then the number of tiles in which -log s reaches `ceiling`."""

    cdef const double* centre
    cdef const double* planes
    cdef double ceiling

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef double peak = self.kernels.add_slopes(
            tile.x, tile.n_rows, self.rows.n_features, self.scratch(tile, self.y_offset), tile.weights, self.centre,
            self.planes, tile.work, sums, tile.ahead)
        sums[self.n_totals - 1] += peak >= self.ceiling


@cython.final
cdef class Search:
    """A point is the mean, and then the log scale times sqrt(2), so that all curvatures are near 1."""

    cdef readonly list objectives  # after each step
    cdef readonly bint has_collapsed
    cdef Slopes job
    cdef cnp.ndarray basis, centre, planes, sums, point
    cdef double unit
    cdef int p, width

    def __cinit__(self, Rows features not None, Rows targets not None, basis, centre, double unit, double least_scale):
        self.basis, self.centre, self.unit, self.objectives = packed(basis, 2), packed(centre, 1), unit, []
        self.p, self.width = len(self.basis) - 1, 1 + features.n_features
        if (self.p < 1 or cnp.PyArray_DIM(self.basis, 1) != self.width or len(self.centre) != self.width
                or targets.n_features != 1):
            raise ValueError("Expected a basis and a centre for these features, and one target.")
        self.planes, self.point, self.job = zeros(2, self.width), zeros(2 * self.p), Slopes.__new__(Slopes)
        self.job.centre, self.job.planes = doubles(self.centre), doubles(self.planes)
        self.job.ceiling = -log(least_scale)
        self.sums = self.job.new_totals(2 * self.width + 1)
        features.keep_tiles(8)
        self.job.pair(features, targets, kernels_for(8), 1, 1, 0.6 + 0.05 * self.width)

    @property
    def parameters(self):
        return self.point[:self.p], self.point[self.p:] * M_SQRT1_2

    def climb(self, double least_slope, int max_iter, double longest_step):
        """Returns whether it reached the top, where a step is less steep than `least_slope`."""
        cdef int i, n = 2 * self.p
        cdef cnp.ndarray space = zeros(2 * max_iter + 5, n), factors = zeros(2, max_iter + 1)
        cdef double* gradient = doubles(space)
        cdef double* trial = gradient + n
        cdef double* trial_gradient = trial + n
        cdef double* steps = trial_gradient + n  # each followed by the fall of the gradient along it
        cdef double* step
        cdef double height = self.objective_at(doubles(self.point), gradient), trial_height = height, slope
        for i in range(max_iter + 1):
            step = steps + 2 * i * n
            next_step(n, i, steps, gradient, doubles(factors), doubles(factors) + max_iter + 1)
            slope = dot(n, step, gradient)
            if self.has_collapsed or not (0 <= slope < INFINITY and height > -INFINITY):
                return False
            if slope < least_slope:
                add(n, 1, step, doubles(self.point))  # too short to be worth a check
                self.objectives = self.objectives or [height]
                return True
            if i == max_iter:
                return False
            scale(n, min(1.0, longest_step / sqrt(dot(n, step, step))), step)
            for _ in range(MOST_HALVINGS):
                memcpy(trial, doubles(self.point), n * sizeof(double))
                add(n, 1, step, trial)
                trial_height = self.objective_at(trial, trial_gradient)
                if trial_height > height - NOISE * (1 + fabs(height)):
                    break
                scale(n, 0.5, step)
            else:
                return False
            add(n, 1, gradient, step + n)
            add(n, -1, trial_gradient, step + n)
            memcpy(doubles(self.point), trial, n * sizeof(double))
            memcpy(gradient, trial_gradient, n * sizeof(double))
            height = max(height, trial_height)
            self.objectives.append(height)
            tick(len(self.objectives) / <double>max_iter, slope, least_slope)

    cdef double objective_at(self, double* point, double* gradient) except? -1:
        cdef int p = self.p, width = self.width
        cdef double* planes = doubles(self.planes)
        cdef double* sums = doubles(self.sums)
        cdef double share = 1 / self.job.rows.total_weight
        memcpy(planes, doubles(self.basis) + p * width, width * sizeof(double))
        self.multiply("N", self.unit, point, 1, planes)
        self.multiply("N", -M_SQRT1_2, point + p, 0, planes + width)
        planes[width] -= log(self.unit)
        memset(sums, 0, self.job.n_totals * sizeof(double))
        self.job.run()
        self.has_collapsed = sums[2 * width] > 0
        self.multiply("T", share * self.unit, sums, 0, gradient)
        self.multiply("T", share * M_SQRT1_2, sums + width, 0, gradient + p)
        gradient[p] -= M_SQRT1_2
        return -M_SQRT1_2 * point[p] - log(sqrt(2 * M_PI) * self.unit) - share * sums[width] / 2

    cdef void multiply(self, char* way, double factor, double* x, double kept, double* out) noexcept:
        """out = kept * out + factor * x, taken from the columns of u to those of [1, x], or with "T" back."""
        dgemv(way, &self.width, &self.p, &factor, doubles(self.basis), &self.width, x, &ONE, &kept, out, &ONE)


cdef void next_step(int n, int count, double* steps, double* gradient, double* curvatures, double* parts) noexcept:
    """Write it after the `count` earlier ones, by Nocedal's two loops. One that met no curvature is passed over."""
    cdef double* step = steps + 2 * count * n
    cdef int i
    memcpy(step, gradient, n * sizeof(double))
    if count:
        curvatures[count - 1] = dot(n, step - 2 * n, step - n)
    for i in reversed(range(count)):
        if curvatures[i] > 0:
            parts[i] = dot(n, steps + 2 * i * n, step) / curvatures[i]
            add(n, -parts[i], steps + (2 * i + 1) * n, step)
    for i in range(count):
        if curvatures[i] > 0:
            add(n, parts[i] - dot(n, steps + (2 * i + 1) * n, step) / curvatures[i], steps + 2 * i * n, step)


cdef inline double dot(int n, double* x, double* y) noexcept:
    return ddot(&n, x, &ONE, y, &ONE)


cdef inline void add(int n, double factor, double* x, double* out) noexcept:
    daxpy(&n, &factor, x, &ONE, out, &ONE)


cdef inline void scale(int n, double factor, double* x) noexcept:
    dscal(&n, &factor, x, &ONE)
