"""Passes over features and targets together."""
cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset

from probkern._core._affine cimport Affine
from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport CK_ALIGNMENT, ck_block, ck_kernels, round_up

import numpy as np

cnp.import_array()

# Merging a chunk's triangle costs as much as absorbing a row per column, so a chunk has many more.
cdef Py_ssize_t CHUNK_ROWS_PER_COLUMN = 48
cdef double LONGEST_CHUNK_NANOSECONDS = 2e8  # Ctrl-C is heard only between chunks
cdef Py_ssize_t MERGED_ROWS = 128  # at a time: whole panels on every instruction set


def factor_table(Rows features not None, Rows targets not None, centre, scales, Py_ssize_t itemsize):
    """The R factor of the weighted rows [1, (x, y) - centre] * scales, on the rows' weight scale."""
    cdef TableFactor job = TableFactor.__new__(TableFactor)
    cdef const ck_kernels* kernels = kernels_for(itemsize)
    cdef Py_ssize_t n = 1 + features.n_features + targets.n_features
    if np.shape(centre) != (n - 1,) or np.shape(scales) != (n,):
        raise ValueError("Expected a centre for the features and targets, and a scale for the ones too.")
    job.centre = np.append(-1, centre).astype(dtype_of(kernels))  # which turns a column of zeros into ones
    job.scales = np.array(scales, dtype_of(kernels))
    totals = job.prepare(features, targets, kernels, 0, n, 0, 0)
    job.run()
    return totals.reshape(n, n)


def factor_curvature(Rows features not None, Rows targets not None, Affine basis not None, double centre,
                     double unit, mean, log_scale):
    """The R factor of the weighted rows [u / s, u z], and the largest 1 / s.

    `basis` maps x to (u, base). Then s = exp(log_scale . u), and
    z = ((y - centre - base) / unit - mean . u) / s.
    """
    cdef CurvatureFactor job = CurvatureFactor.__new__(CurvatureFactor)
    cdef Py_ssize_t p = basis.n_components - 1
    if (basis.kernels.itemsize != 8 or basis.n_features != features.n_features or targets.n_features != 1
            or np.shape(mean) != (p,) or np.shape(log_scale) != (p,)):
        raise ValueError("Expected a float64 basis of these features, a coefficient for each, and one target.")
    job.basis, job.centre, job.inverse_unit = basis, centre, 1 / unit
    job.mean, job.log_inverse_scale = np.append(mean, 0.0), np.append(-log_scale, 0.0)
    totals = job.prepare(features, targets, basis.kernels, p + 1, 2 * p, 1, basis.row_nanoseconds + p + 2)
    job.run()
    return totals[:4 * p * p].reshape(2 * p, 2 * p), totals[4 * p * p]


def sum_slopes(Rows features not None, Rows targets not None, Affine planes not None, double centre):
    """With (m, -log s) = planes(x) and z = (y - centre - m) / s, the weighted sums of [1, x] z / s and [1, x] z^2.

    Here x is taken from the planes' own centre.
    """
    cdef Slopes job = Slopes.__new__(Slopes)
    if (planes.kernels.itemsize != 8 or planes.centre is None or targets.n_features != 1
            or (planes.n_components, planes.n_features) != (2, features.n_features)):
        raise ValueError("Expected two centred float64 planes over these features, and one target.")
    job.planes, job.centre = planes, centre
    sums = job.new_totals(2 * (1 + features.n_features))
    job.pair(features, targets, planes.kernels, 2, 1, 2 * planes.row_nanoseconds + 2)
    job.run()
    return sums.reshape(2, -1)


def squared_errors(Rows features not None, Rows targets not None, Affine line not None):
    """Each target's weighted sum of squared errors, on the rows' weight scale."""
    cdef SquaredErrors job = SquaredErrors.__new__(SquaredErrors)
    cdef Py_ssize_t k = line.n_components
    if line.kernels.itemsize != 8 or line.n_features != features.n_features or targets.n_features != k:
        raise ValueError("Expected a float64 map from these features to these targets.")
    job.line, job.zeros = line, np.zeros(k)
    moments = job.new_totals(1 + 2 * k)
    job.pair(features, targets, line.kernels, k, k, line.row_nanoseconds + k)
    job.run()
    return moments[1 + k:]


cdef class PairedJob(TileJob):
    """A weighted job that loads the rows' targets too. Where some rows have no weight, both must know it."""

    cdef Rows targets
    cdef Py_ssize_t y_offset, spare_offset

    cdef int pair(self, Rows features, Rows targets, const ck_kernels* kernels, Py_ssize_t n_scores,
                  Py_ssize_t widest, double row_nanoseconds) except -1:
        if targets.n_rows != features.n_rows:
            raise ValueError("Expected a target for each row.")
        self.targets = targets
        self.plan(features, kernels, n_scores, row_nanoseconds, True, True)
        self.y_offset = self.reserve_tile(targets.n_features)
        self.spare_offset = self.reserve(kernels.moments_work_size(self.tile_rows, widest) * kernels.itemsize)
        return 0

    cdef Py_ssize_t reserve_tile(self, Py_ssize_t n_columns) noexcept:
        return self.reserve(n_columns * self.tile_rows * self.kernels.itemsize)

    cdef char* scratch(self, Tile* tile, Py_ssize_t offset) noexcept nogil:
        return <char*>tile.x - self.offsets[0] + offset

    cdef void load(self, Tile* tile) noexcept nogil:
        cdef char* y = self.scratch(tile, self.y_offset)
        cdef char* spare = self.scratch(tile, self.spare_offset)
        TileJob.load(self, tile)
        self.targets.load(self.kernels, tile.start, tile.n_rows, y, spare)
        if self.rows.has_zero_weights:
            self.targets.replace_weightless(self.kernels, tile.n_rows, tile.weights, y, spare)


@cython.final
cdef class SquaredErrors(PairedJob):
    cdef Affine line
    cdef double[::1] zeros

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef const double* y = <double*>self.scratch(tile, self.y_offset)
        cdef double* errors = <double*>tile.scores
        cdef Py_ssize_t i, k = self.line.n_components
        self.line.score(tile)
        for i in range(round_up(tile.n_rows, self.kernels.panel_rows) * k):
            errors[i] -= y[i]
        self.kernels.add_moments(errors, tile.n_rows, k, True, tile.weights, &self.zeros[0], 1,
                                 self.scratch(tile, self.spare_offset), sums)


@cython.final
cdef class Slopes(PairedJob):
    cdef Affine planes
    cdef double centre

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef Py_ssize_t r, panel = self.kernels.panel_rows
        cdef const double* y = <double*>self.scratch(tile, self.y_offset)
        cdef const double* weights = <double*>tile.weights
        cdef double* first = <double*>tile.scores
        cdef double* second
        cdef double z, centre = self.centre
        self.planes.score(tile)  # which leaves the centred rows in `work`
        for _ in range(round_up(tile.n_rows, panel) // panel):
            second = first + panel
            self.kernels.exp(second, panel, second)
            for r in range(panel):
                z = (y[r] - centre - first[r]) * second[r]
                first[r], second[r] = weights[r] * z * second[r], weights[r] * z * z
            first, y, weights = second + panel, y + panel, weights + panel
        self.kernels.add_weighted_sums(tile.work, tile.n_rows, self.rows.n_features, tile.scores, 2, sums)


cdef class FactorJob(PairedJob):
    """A job whose totals begin with an R factor. A chunk's factor merges in as so many more rows."""

    cdef Py_ssize_t n_columns, design_offset
    cdef double[::1] zeros, ones, merge_space

    cdef object prepare(self, Rows features, Rows targets, const ck_kernels* kernels, Py_ssize_t n_scores,
                        Py_ssize_t n_columns, Py_ssize_t n_other_totals, double other_nanoseconds):
        cdef Py_ssize_t n = n_columns
        cdef double nanoseconds = other_nanoseconds + (0.02 * n + 0.2) * n
        totals = self.new_totals(n * n + n_other_totals)
        self.pair(features, targets, kernels, n_scores, n, nanoseconds)
        self.n_columns, self.design_offset = n, self.reserve_tile(n)
        self.zeros, self.ones = np.zeros(n), np.ones(n)
        self.merge_space = np.empty(2 * (n + 1) * MERGED_ROWS + CK_ALIGNMENT)

        cdef Py_ssize_t least = min(CHUNK_ROWS_PER_COLUMN * n, <Py_ssize_t>(LONGEST_CHUNK_NANOSECONDS / nanoseconds))
        if self.chunk_rows < least:
            self.chunk_rows = self.split(features.n_rows, nanoseconds * kernels.itemsize / 8,
                                         round_up(least, self.tile_rows))
        return totals

    cdef void combine(self, const double* sums) noexcept nogil:
        cdef const ck_kernels* wide = kernels_for(8)
        cdef Py_ssize_t i, count, start = 0, n = self.n_columns
        cdef double* weights = <double*>round_up(<Py_ssize_t>&self.merge_space[0], CK_ALIGNMENT)
        cdef double* rows = weights + MERGED_ROWS
        if self.totals[0] == 0:  # no row has had weight yet
            memcpy(self.totals, sums, n * n * sizeof(double))
            return
        while start < n:
            count = min(MERGED_ROWS, n - start)
            for i in range(MERGED_ROWS):
                weights[i] = i < count
            wide.load_rows(ck_block(<void*>(sums + start * n), n), count, n, rows)
            wide.absorb_rows(rows, count, n, &self.zeros[0], &self.ones[0], weights, rows + n * MERGED_ROWS,
                             self.totals, 0)
            start += count


@cython.final
cdef class TableFactor(FactorJob):
    cdef cnp.ndarray centre, scales

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef Py_ssize_t p, panel = self.kernels.panel_rows, column = panel * self.kernels.itemsize
        cdef Py_ssize_t x_size = self.rows.n_features * column, y_size = self.targets.n_features * column
        cdef const char* y = self.scratch(tile, self.y_offset)
        cdef char* design = self.scratch(tile, self.design_offset)
        cdef char* part
        for p in range(round_up(tile.n_rows, panel) // panel):
            part = design + p * self.n_columns * column
            if tile.start % self.chunk_rows == 0:  # the zeros stay in place from tile to tile
                memset(part, 0, column)
            memcpy(part + column, <char*>tile.x + p * x_size, x_size)
            memcpy(part + column + x_size, y + p * y_size, y_size)
        self.kernels.absorb_rows(design, tile.n_rows, self.n_columns, cnp.PyArray_DATA(self.centre),
                                 cnp.PyArray_DATA(self.scales), tile.weights, self.scratch(tile, self.spare_offset),
                                 sums, tile.ahead and tile.ahead + (<char*>tile.x - design))


@cython.final
cdef class CurvatureFactor(FactorJob):
    cdef Affine basis
    cdef double centre, inverse_unit
    cdef double[::1] mean, log_inverse_scale

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef const ck_kernels* kernels = self.kernels
        cdef Py_ssize_t i, n = self.n_columns, p = n // 2, panel = kernels.panel_rows
        cdef Py_ssize_t n_padded = round_up(tile.n_rows, panel)
        cdef const double* y = <double*>self.scratch(tile, self.y_offset)
        cdef double* design = <double*>self.scratch(tile, self.design_offset)
        cdef double* inverse_scales = <double*>tile.values
        cdef double* means = <double*>tile.work
        self.basis.score(tile)
        kernels.apply_linear(tile.scores, tile.n_rows, p + 1, &self.mean[0], &self.zeros[0], 1, means, 0)
        kernels.apply_linear(tile.scores, tile.n_rows, p + 1, &self.log_inverse_scale[0], &self.zeros[0], 1,
                             inverse_scales, 0)
        kernels.exp(inverse_scales, n_padded, inverse_scales)
        for i in range(n_padded // panel):
            self.fill_panel(<double*>tile.scores + i * panel * (p + 1), y + i * panel, means + i * panel,
                            inverse_scales + i * panel, design + i * panel * n)
        kernels.absorb_rows(design, tile.n_rows, n, &self.zeros[0], &self.ones[0], tile.weights,
                            self.scratch(tile, self.spare_offset), sums, 0)
        sums[n * n] = largest(inverse_scales, tile.n_rows, sums[n * n])

    cdef void fill_panel(self, const double* u, const double* y, const double* means, const double* inverse_scales,
                         double* design) noexcept nogil:
        cdef Py_ssize_t j, r, p = self.n_columns // 2, panel = self.kernels.panel_rows
        cdef double centre = self.centre, inverse_unit = self.inverse_unit
        cdef const double* base = u + p * panel
        cdef double* z = design + p * panel  # as the first column of u is all ones
        for r in range(panel):
            design[r] = inverse_scales[r]
            z[r] = ((y[r] - centre - base[r]) * inverse_unit - means[r]) * inverse_scales[r]
        for j in range(1, p):
            multiply(u + j * panel, inverse_scales, panel, design + j * panel)
            multiply(u + j * panel, z, panel, z + j * panel)

    cdef void combine(self, const double* sums) noexcept nogil:
        cdef Py_ssize_t last = self.n_totals - 1
        FactorJob.combine(self, sums)
        self.totals[last] = max(self.totals[last], sums[last])


cdef inline void multiply(const double* a, const double* b, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a[i] * b[i]


cdef inline double largest(const double* values, Py_ssize_t n, double peak) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        peak = max(peak, values[i])
    return peak
