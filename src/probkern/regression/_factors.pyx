"""Passes that reduce weighted rows to an R factor."""
cimport cython
cimport numpy as cnp
from libc.math cimport frexp, ldexp, sqrt
from libc.string cimport memcpy, memset

from probkern._core._affine cimport Affine
from probkern._core._arrays cimport doubles, empty, packed, zeros
from probkern._core._convert cimport Strided, convert
from probkern._core._dispatch cimport kernels_for
from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_ALIGNMENT, ck_block, ck_kernels, round_up
from probkern.regression._passes cimport PairedJob

import numpy as np

from probkern._core.threads import serial_blas
from probkern.regression._triangles import factor_gram

cnp.import_array()

# Merging a chunk's triangle costs as much as absorbing a row per column, so a chunk has many more.
cdef Py_ssize_t CHUNK_ROWS_PER_COLUMN = 48
cdef double LONGEST_CHUNK_NANOSECONDS = 2e8  # Ctrl-C is heard only between chunks
cdef Py_ssize_t MERGED_ROWS = 128  # at a time: whole panels on every instruction set
cdef double MOST_DRIFT = 8  # of a mean from the centre, in standard deviations; rounding errors grow by as much
cdef double LEAST_LENGTH = 1e-4  # of a scaled column: the kernel drops remainders whose squares underflow
cdef Py_ssize_t LEAST_ROWS_FOR_PRODUCTS = 256  # whose sums take half the arithmetic of reflections

cdef enum:
    SAMPLE_ROWS = 27


def guess_columns(Rows features not None, Rows targets not None):
    """Roughly the medians and the ranges, from a few rows that have weight.

    A median is one of the values, so a constant column centres to exactly 0.
    """
    cdef Py_ssize_t i, j, count, d = features.n_features, n = d + targets.n_features
    if not 0 < features.n_rows == targets.n_rows:
        raise ValueError("Expected some rows, and a target for each.")
    cdef cnp.ndarray medians = zeros(n), ranges = zeros(n)
    cdef Py_ssize_t step = features.n_rows // <int>SAMPLE_ROWS, size = <int>SAMPLE_ROWS if step else features.n_rows
    cdef Strided column
    cdef bint[SAMPLE_ROWS] is_usable
    cdef double[SAMPLE_ROWS] values
    cdef double low, high, heaviest = 0
    for i in range(SAMPLE_ROWS):
        is_usable[i] = i < size and not (features.has_zero_weights and features.weight_of(i * max(step, 1)) == 0)
    for j in range(n):
        column = features.column(j, features.heaviest_row) if j < d else targets.column(j - d, features.heaviest_row)
        convert(column, 1, 1, &heaviest, 8)
        column = features.column(j, 0) if j < d else targets.column(j - d, 0)
        column.stride *= max(step, 1)
        convert(column, 1, size, values, 8)
        low = high = heaviest
        for i in range(SAMPLE_ROWS):
            values[i] = values[i] if is_usable[i] else heaviest
            low, high = min(low, values[i]), max(high, values[i])
        count = SAMPLE_ROWS
        while count > 1:
            count //= 3
            for i in range(count):
                values[i] = median_of(values[i], values[i + count], values[i + 2 * count])
        doubles(medians)[j], doubles(ranges)[j] = values[0], high - low
    return medians, ranges


cdef inline double median_of(double a, double b, double c) noexcept:
    return max(min(a, b), min(max(a, b), c))


def factor_table(Rows features not None, Rows targets not None, centre, spreads, Py_ssize_t itemsize,
                 Affine log_weights):
    """The R factor of the weighted rows [1, (x, y) - centre], and whether the centre and spreads were good enough.

    `log_weights`, if given, maps x to the log of a further weight.
    """
    cdef cnp.ndarray middle = packed(centre, 1), widths = packed(spreads, 1)
    cdef Py_ssize_t i, n = 1 + features.n_features + targets.n_features
    if not len(middle) == len(widths) == n - 1:
        raise ValueError("Expected a centre and a spread for each feature and target.")
    if log_weights is not None and (log_weights.n_components, log_weights.n_features, log_weights.itemsize,
                                    itemsize) != (1, features.n_features, 8, 8):
        raise ValueError("Expected one log weight from these features, in float64.")
    cdef cnp.ndarray triangle = None
    cdef bint is_accurate = True
    if features.n_rows >= LEAST_ROWS_FOR_PRODUCTS:
        triangle = TableProducts.factor(features, targets, middle, itemsize, log_weights)
    if triangle is None:
        triangle, is_accurate = TableFactor.factor(features, targets, middle, widths, itemsize, log_weights)
    cdef double root_scale = sqrt(features.weight_scale)
    for i in range(n * n if root_scale != 1 else 0):  # NumPy would warn of an overflow, which the caller reports
        doubles(triangle)[i] /= root_scale
    return triangle, is_accurate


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


cdef void join_columns(PairedJob job, Tile* tile, char* design) noexcept nogil:
    """Fill a tile [0, x, y]. The zeros stay in place from tile to tile."""
    cdef Py_ssize_t p, panel = job.kernels.panel_rows, column = panel * job.kernels.itemsize
    cdef Py_ssize_t x_size = job.rows.n_features * column, y_size = job.targets.n_features * column
    cdef const char* y = job.scratch(tile, job.y_offset)
    for p in range(round_up(tile.n_rows, panel) // panel):
        if tile.start % job.chunk_rows == 0:
            memset(design, 0, column)
        design += column
        memcpy(design, <char*>tile.x + p * x_size, x_size)
        memcpy(design + x_size, y + p * y_size, y_size)
        design += x_size + y_size


cdef const void* weights_under(Affine log_weights, Tile* tile) noexcept nogil:
    if log_weights is None:
        return tile.weights
    cdef Py_ssize_t n = round_up(tile.n_rows, log_weights.kernels.panel_rows)
    log_weights.score(tile)
    log_weights.kernels.exp(tile.scores, n, tile.scores)
    multiply(<double*>tile.scores, <double*>tile.weights, n, <double*>tile.values)
    return tile.values


cdef cnp.ndarray in_precision(cnp.ndarray values, Py_ssize_t itemsize):
    """Without NumPy's warning of an overflow, after which the pass is made again in float64."""
    if itemsize == 8:
        return values
    cdef cnp.ndarray rounded = empty((len(values),), cnp.NPY_FLOAT)
    cdef Py_ssize_t i
    for i in range(len(values)):
        (<float*>cnp.PyArray_DATA(rounded))[i] = <float>doubles(values)[i]
    return rounded


@cython.final
cdef class TableProducts(PairedJob):
    cdef Affine log_weights
    cdef cnp.ndarray centre
    cdef Py_ssize_t n_columns

    @staticmethod
    cdef cnp.ndarray factor(Rows features, Rows targets, cnp.ndarray centre, Py_ssize_t itemsize, Affine log_weights):
        """None where the columns are too near collinear for this way, which the first chunk often shows."""
        cdef TableProducts job = TableProducts.__new__(TableProducts)
        cdef Py_ssize_t n = len(centre)
        job.log_weights, job.centre, job.n_columns = log_weights, in_precision(centre, itemsize), n
        moments = job.new_totals(1 + n + n * n)
        job.pair(features, targets, kernels_for(itemsize), 1, n, (0.01 * n + 0.2) * n)
        job.shorten_for_products(n)
        cdef Py_ssize_t n_chunks = job.n_chunks
        if n_chunks > 16:
            job.n_chunks = 1
            if job.factor_of_run() is None:
                return None
            job.n_chunks = n_chunks
            moments.fill(0)
        return job.factor_of_run()

    cdef cnp.ndarray factor_of_run(self):
        cdef Py_ssize_t i, j, n = self.n_columns
        cdef cnp.ndarray gram = zeros(n + 1, n + 1)
        cdef const double* products = self.totals + 1 + n
        # Below this mean square, products that underflowed would be missed.
        cdef double least = 1e-24 if self.kernels.itemsize == 4 else 1e-250
        self.run()
        memcpy(doubles(gram), self.totals, (n + 1) * sizeof(double))
        for i in range(n):
            if not products[i * n + i] > least * self.rows.n_rows:
                return None
            for j in range(i, n):
                doubles(gram)[(i + 1) * (n + 1) + j + 1] = products[j * n + i]
        with serial_blas(n):
            return factor_gram(gram, self.rows.n_features)

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        self.kernels.add_joint_moments(
            tile.x, tile.n_rows, self.rows.n_features, self.scratch(tile, self.y_offset), self.targets.n_features,
            weights_under(self.log_weights, tile), cnp.PyArray_DATA(self.centre), self.scratch(tile, self.spare_offset),
            sums, tile.ahead)


cdef class FactorJob(PairedJob):
    """A job whose totals begin with an R factor. A chunk's factor merges in as so many more rows."""

    cdef Py_ssize_t n_columns, design_offset
    cdef cnp.ndarray zeros, ones, merge_space

    cdef object prepare(self, Rows features, Rows targets, const ck_kernels* kernels, Py_ssize_t n_scores,
                        Py_ssize_t n_columns, Py_ssize_t n_other_totals, double other_nanoseconds):
        cdef Py_ssize_t n = n_columns
        cdef double nanoseconds = other_nanoseconds + (0.02 * n + 0.2) * n
        totals = self.new_totals(n * n + n_other_totals)
        self.pair(features, targets, kernels, n_scores, n, nanoseconds)
        self.n_columns, self.design_offset = n, self.reserve_tile(n)
        self.zeros, self.ones = zeros(n), zeros(n)
        cnp.PyArray_FillWithScalar(self.ones, 1.0)
        self.merge_space = empty((2 * (n + 1) * MERGED_ROWS + CK_ALIGNMENT,), cnp.NPY_DOUBLE)

        cdef Py_ssize_t least = min(CHUNK_ROWS_PER_COLUMN * n, <Py_ssize_t>(LONGEST_CHUNK_NANOSECONDS / nanoseconds))
        if self.chunk_rows < least:
            self.chunk_rows = self.split(features.n_rows, nanoseconds * kernels.itemsize / 8,
                                         round_up(least, self.tile_rows))
        return totals

    cdef void combine(self, const double* sums) noexcept nogil:
        cdef const ck_kernels* wide = kernels_for(8)
        cdef Py_ssize_t i, count, start = 0, n = self.n_columns
        cdef double* weights = <double*>round_up(<Py_ssize_t>doubles(self.merge_space), CK_ALIGNMENT)
        cdef double* rows = weights + MERGED_ROWS
        if self.totals[0] == 0:  # no row has had weight yet
            memcpy(self.totals, sums, n * n * sizeof(double))
            return
        while start < n:
            count = min(MERGED_ROWS, n - start)
            for i in range(MERGED_ROWS):
                weights[i] = i < count
            wide.load_rows(ck_block(<void*>(sums + start * n), n), count, n, rows)
            wide.absorb_rows(rows, count, n, doubles(self.zeros), doubles(self.ones), weights,
                             rows + n * MERGED_ROWS, self.totals, 0)
            start += count


@cython.final
cdef class TableFactor(FactorJob):
    cdef Affine log_weights
    cdef cnp.ndarray origin, scales

    @staticmethod
    cdef tuple factor(Rows features, Rows targets, cnp.ndarray centre, cnp.ndarray spreads, Py_ssize_t itemsize,
                      Affine log_weights):
        cdef TableFactor job = TableFactor.__new__(TableFactor)
        cdef Py_ssize_t i, j, n = 1 + len(centre)
        cdef cnp.ndarray origin = zeros(n), scales = zeros(n)
        cdef int exponent = 0
        doubles(origin)[0], doubles(scales)[0] = -1, 1  # which turns a column of zeros into ones
        for j in range(1, n):
            frexp(doubles(spreads)[j - 1], &exponent)
            doubles(origin)[j] = doubles(centre)[j - 1]
            doubles(scales)[j] = ldexp(1, -min(max(exponent, -1000), 1000))  # powers of two round nothing
        job.log_weights = log_weights
        job.origin, job.scales = in_precision(origin, itemsize), in_precision(scales, itemsize)
        totals = job.prepare(features, targets, kernels_for(itemsize), 1, n, 0, 0)
        job.run()
        cdef bint is_accurate = True
        for j in range(1, n):
            is_accurate &= is_well_placed(job.totals + j, j + 1, n)
            for i in range(j + 1):
                job.totals[i * n + j] /= doubles(scales)[j]
        return totals.reshape(n, n), is_accurate

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef char* design = self.scratch(tile, self.design_offset)
        join_columns(self, tile, design)
        self.kernels.absorb_rows(design, tile.n_rows, self.n_columns, cnp.PyArray_DATA(self.origin),
                                 cnp.PyArray_DATA(self.scales), weights_under(self.log_weights, tile),
                                 self.scratch(tile, self.spare_offset), sums,
                                 tile.ahead and tile.ahead + (<char*>tile.x - design))


cdef bint is_well_placed(const double* column, Py_ssize_t length, Py_ssize_t stride) noexcept:
    """Whether a scaled column of the factor is all zeros, or else long enough, and mostly not its mean."""
    cdef Py_ssize_t i
    cdef double centred = 0
    cdef bint is_zero = column[0] == 0
    for i in range(1, length):
        centred += column[i * stride] * column[i * stride]
        is_zero &= column[i * stride] == 0
    return is_zero or sqrt(centred) >= max(LEAST_LENGTH, sqrt(centred + column[0] * column[0]) / MOST_DRIFT)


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
        kernels.apply_linear(tile.scores, tile.n_rows, p + 1, &self.mean[0], False, doubles(self.zeros), 1, means, 0)
        kernels.apply_linear(tile.scores, tile.n_rows, p + 1, &self.log_inverse_scale[0], False, doubles(self.zeros),
                             1, inverse_scales, 0)
        kernels.exp(inverse_scales, n_padded, inverse_scales)
        for i in range(n_padded // panel):
            self.fill_panel(<double*>tile.scores + i * panel * (p + 1), y + i * panel, means + i * panel,
                            inverse_scales + i * panel, design + i * panel * n)
        kernels.absorb_rows(design, tile.n_rows, n, doubles(self.zeros), doubles(self.ones), tile.weights,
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
