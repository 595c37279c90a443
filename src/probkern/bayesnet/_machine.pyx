"""Runs a compiled program on tiles of rows.

A tile is first done in plain products, rescaled now and then. If the processor then reports an underflow,
a state may have been lost that later evidence would have brought back, and the tile is done again in logs.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, exp, frexp, ldexp, log
from libc.stdint cimport int32_t, int64_t

from probkern._core._dispatch cimport kernels_for, one_lane_kernels
from probkern._core._jobs cimport Job
from probkern._core.ckernels cimport CK_LOG_MAX, CK_LOG_SUM, CK_SUM_PRODUCT, ck_contraction, ck_kernels

import numpy as np

cnp.import_array()

cdef extern from "<fenv.h>" nogil:
    int FE_UNDERFLOW, FE_OVERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

cpdef enum Action:
    CONTRACT  # run, flags, and the length and place of three tables of offsets
    SLICE  # size, start of the CPT, place of its offsets, and the number and place of the (column, stride) pairs
    INDICATE  # size, column
    SOFTEN  # size, start among the likelihoods
    RESCALE  # size, and whether the scale is part of the probability of the evidence
    TOTAL  # size, output, place of the offsets: log P(evidence), which the outputs below rely on
    POSTERIOR  # the same
    LIKELIEST  # the same
    COUNT  # as SLICE

cdef enum:
    WIDEST = 32


cdef struct Step:
    int64_t action, out, a, b
    int64_t[9] n


cdef struct Tile:
    Py_ssize_t start, n_rows
    bint in_logs
    double* arena
    const double* constants
    int32_t* codes  # [column][lane]
    double[WIDEST] log_total


@cython.final
cdef class Program:
    """Immutable. `constants` starts with the entries of all CPTs, whose layout the counts share."""

    cdef cnp.ndarray steps, offsets, constants, log_constants, sizes, least_codes
    cdef Py_ssize_t width, arena_size, n_likelihoods, n_counts
    cdef double row_nanoseconds
    cdef list output_sizes

    def __cinit__(self, steps, offsets, constants, Py_ssize_t width, Py_ssize_t arena_size, double work, sizes,
                  is_complete, Py_ssize_t n_likelihoods, Py_ssize_t n_counts, list output_sizes):
        self.steps, self.offsets = np.ascontiguousarray(steps, np.int64), np.ascontiguousarray(offsets, np.int32)
        self.constants = np.ascontiguousarray(constants, np.float64)
        with np.errstate(divide="ignore"):
            self.log_constants = np.log(self.constants)
        self.sizes, self.least_codes = np.array(sizes, np.int32), np.array(is_complete, np.int32) - 1
        self.width, self.arena_size, self.row_nanoseconds = width, arena_size, 0.05 * work + 1
        self.n_likelihoods, self.n_counts, self.output_sizes = n_likelihoods, n_counts, output_sizes

    def run(self, cnp.ndarray codes not None, list outputs, cnp.ndarray likelihoods=None, cnp.ndarray weights=None):
        """Fill the outputs, one float64 array per row-major result, and return the weighted counts if any.

        `codes` is int32 (n_columns, n_rows), with -1 for a missing cell.
        """
        cdef Run job = self.prepare(codes, outputs, likelihoods, weights)
        counts = job.new_totals(self.n_counts) if self.n_counts else None
        job.chunk_rows = job.split(job.n_rows, self.row_nanoseconds, self.width)
        job.run()
        return counts

    def trace(self, cnp.ndarray codes not None, list outputs, cnp.ndarray likelihoods):
        """Run one row in logs, and return the arena and the constants."""
        cdef Run job = self.prepare(codes, outputs, likelihoods, None)
        if job.n_rows != 1 or self.n_counts:
            raise ValueError("Only one row can be traced.")
        cdef cnp.ndarray arena = np.empty(self.arena_size)
        job.kept_arena, job.chunk_rows = <double*>cnp.PyArray_DATA(arena), job.split(1, self.row_nanoseconds, 1)
        job.run()
        return arena, self.log_constants

    cdef Run prepare(self, cnp.ndarray codes, list outputs, cnp.ndarray likelihoods, cnp.ndarray weights):
        cdef Run job = Run.__new__(Run)
        cdef Py_ssize_t i, n_columns = cnp.PyArray_SIZE(self.sizes), n_rows = cnp.PyArray_DIM(codes, 1)
        job.program, job.kernels, job.n_rows, job.n_columns = self, kernels_for(8), n_rows, n_columns
        job.codes = <const int32_t*>data_of(codes, cnp.NPY_INT32, n_columns * n_rows)
        if weights is not None:
            job.weights = <const double*>data_of(weights, cnp.NPY_DOUBLE, n_rows)
        if self.n_likelihoods:
            job.likelihoods = <const double*>data_of(likelihoods, cnp.NPY_DOUBLE, self.n_likelihoods)
        if len(outputs) != len(self.output_sizes):
            raise ValueError("Expected one array per output.")
        cdef cnp.npy_intp n_outputs = len(outputs)
        job.addresses = cnp.PyArray_EMPTY(1, &n_outputs, cnp.NPY_INTP, 0)
        job.outputs = <double**>cnp.PyArray_DATA(job.addresses)
        for i in range(n_outputs):
            job.outputs[i] = <double*>data_of(outputs[i], cnp.NPY_DOUBLE, n_rows * <Py_ssize_t>self.output_sizes[i])
        job.reserve(n_columns * self.width * sizeof(int32_t))
        job.arena_start = job.reserve(self.arena_size * sizeof(double))
        return job


cdef void* data_of(cnp.ndarray array, int type_number, Py_ssize_t size) except NULL:
    if (array is None or not cnp.PyArray_ISCARRAY_RO(array) or cnp.PyArray_TYPE(array) != type_number
            or cnp.PyArray_SIZE(array) != size):
        raise ValueError("An array does not fit the program.")
    return cnp.PyArray_DATA(array)


@cython.final
cdef class Run(Job):
    cdef Program program
    cdef const ck_kernels* kernels
    cdef Py_ssize_t n_rows, n_columns, chunk_rows, arena_start
    cdef const int32_t* codes
    cdef const double* weights
    cdef const double* likelihoods
    cdef cnp.ndarray addresses
    cdef double** outputs
    cdef double* kept_arena

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* counts) noexcept nogil:
        cdef Py_ssize_t stop = min((chunk + 1) * self.chunk_rows, self.n_rows)
        cdef const Step* end = <Step*>cnp.PyArray_DATA(self.program.steps) + cnp.PyArray_DIM(self.program.steps, 0)
        cdef const Step* step = NULL
        cdef Tile tile
        tile.start, tile.codes = chunk * self.chunk_rows, <int32_t*>scratch
        tile.arena = self.kept_arena if self.kept_arena != NULL else <double*>(scratch + self.arena_start)
        while tile.start < stop:
            tile.n_rows = min(self.program.width, stop - tile.start)
            self.load_codes(&tile)
            if fetestexcept(FE_UNDERFLOW | FE_OVERFLOW):
                feclearexcept(FE_UNDERFLOW | FE_OVERFLOW)
            step = self.execute(&tile, self.kept_arena != NULL, end)
            if not tile.in_logs and fetestexcept(FE_UNDERFLOW | FE_OVERFLOW):
                self.execute(&tile, True, end)
            while step < end:
                self.count(&tile, step, counts)
                step += 1
            tile.start += tile.n_rows

    cdef void load_codes(self, Tile* tile) noexcept nogil:
        """Spare lanes repeat the last row. Codes are held in range, as they index memory."""
        cdef Py_ssize_t column, lane, width = self.program.width, n_rows = tile.n_rows
        cdef const int32_t* source
        cdef int32_t* codes
        cdef int32_t least, most
        for column in range(self.n_columns):
            source, codes = self.codes + column * self.n_rows + tile.start, tile.codes + column * width
            least = (<int32_t*>cnp.PyArray_DATA(self.program.least_codes))[column]
            most = (<int32_t*>cnp.PyArray_DATA(self.program.sizes))[column] - 1
            for lane in range(n_rows):
                codes[lane] = min(max(source[lane], least), most)
            for lane in range(n_rows, width):
                codes[lane] = codes[n_rows - 1]

    cdef const Step* execute(self, Tile* tile, bint in_logs, const Step* end) noexcept nogil:
        """All steps up to the first count, which it returns."""
        cdef const Step* step = <Step*>cnp.PyArray_DATA(self.program.steps)
        cdef Py_ssize_t lane
        tile.in_logs = in_logs
        if in_logs:
            tile.constants = <double*>cnp.PyArray_DATA(self.program.log_constants)
        else:
            tile.constants = <double*>cnp.PyArray_DATA(self.program.constants)
        for lane in range(self.program.width):
            tile.log_total[lane] = 0
        while step < end and step.action != COUNT:
            if step.action == CONTRACT:
                self.contract(tile, step)
            elif step.action == SLICE:
                self.slice(tile, step)
            elif step.action == INDICATE or step.action == SOFTEN:
                self.observe(tile, step)
            elif step.action == RESCALE:
                self.rescale(tile, step)
            elif step.action == TOTAL:
                self.total(tile, step)
            else:
                self.report(tile, step)
            step += 1
        return step

    cdef inline const int32_t* table(self, int64_t place) noexcept nogil:
        return <int32_t*>cnp.PyArray_DATA(self.program.offsets) + place

    cdef void contract(self, Tile* tile, const Step* step) noexcept nogil:
        cdef ck_contraction c = ck_contraction(
            operand(tile, step.a), operand(tile, step.b), tile.arena + step.out, step.n[1] & 1, step.n[1] >> 1 & 1,
            step.n[0], step.n[2], step.n[4], step.n[6], self.table(step.n[3]), self.table(step.n[5]),
            self.table(step.n[7]))
        cdef const ck_kernels* kernels = self.kernels if c.run > 1 else one_lane_kernels()
        kernels.contract(&c, CK_LOG_MAX if step.n[1] & 4 else CK_LOG_SUM if tile.in_logs else CK_SUM_PRODUCT)

    cdef inline void locate(self, Tile* tile, const Step* step, int32_t* starts) noexcept nogil:
        """Where each row's slice of a CPT starts."""
        cdef Py_ssize_t lane, i, width = self.program.width
        cdef const int32_t* pairs = self.table(step.n[4])
        cdef const int32_t* codes
        cdef int32_t stride
        for lane in range(width):
            starts[lane] = <int32_t>step.n[1]
        for i in range(step.n[3]):
            codes, stride = tile.codes + pairs[2 * i] * width, pairs[2 * i + 1]
            for lane in range(width):
                starts[lane] += codes[lane] * stride

    cdef void slice(self, Tile* tile, const Step* step) noexcept nogil:
        cdef int32_t[WIDEST] starts
        cdef Py_ssize_t lane, i, width = self.program.width
        cdef const int32_t* offsets = self.table(step.n[2])
        cdef double* out = tile.arena + step.out
        cdef const double* entries
        self.locate(tile, step, starts)
        for i in range(step.n[0]):
            entries = tile.constants + offsets[i]
            for lane in range(width):
                out[i * width + lane] = entries[starts[lane]]

    cdef void observe(self, Tile* tile, const Step* step) noexcept nogil:
        cdef Py_ssize_t lane, width = self.program.width
        cdef double[2] values = [-INFINITY if tile.in_logs else 0, 0 if tile.in_logs else 1]
        cdef double* out = tile.arena + step.out
        cdef const int32_t* codes
        cdef double likelihood
        cdef int32_t state
        for state in range(step.n[0]):
            if step.action == SOFTEN:
                likelihood = self.likelihoods[step.n[1] + state]
                likelihood = log(likelihood) if tile.in_logs else likelihood
                for lane in range(width):
                    out[state * width + lane] = likelihood
            else:
                codes = tile.codes + step.n[1] * width
                for lane in range(width):
                    out[state * width + lane] = values[(codes[lane] == state) | (codes[lane] < 0)]

    cdef void rescale(self, Tile* tile, const Step* step) noexcept nogil:
        """By a power of two per row, which rounds nothing."""
        cdef double[WIDEST] scales
        cdef Py_ssize_t lane, i, width = self.program.width
        cdef double* values = tile.arena + step.a
        cdef int exponent = 0
        if tile.in_logs:
            return
        for lane in range(width):
            scales[lane] = 0
        for i in range(step.n[0]):
            for lane in range(width):
                scales[lane] += values[i * width + lane]
        for lane in range(width):
            frexp(scales[lane], &exponent)
            scales[lane] = ldexp(1, -exponent)
            tile.log_total[lane] += step.n[1] * exponent * M_LN2
        for i in range(step.n[0]):
            for lane in range(width):
                values[i * width + lane] *= scales[lane]

    cdef void total(self, Tile* tile, const Step* step) noexcept nogil:
        cdef double[WIDEST] logs
        cdef Py_ssize_t lane
        cdef const double* values = operand(tile, step.a)
        for lane in range(tile.n_rows):
            logs[lane] = values[lane * (step.a >= 0)]
        if not tile.in_logs:
            self.kernels.log(logs, tile.n_rows, logs)
        for lane in range(tile.n_rows):
            tile.log_total[lane] += logs[lane]
            self.outputs[step.n[1]][tile.start + lane] = tile.log_total[lane]

    cdef inline void normalizers(self, Tile* tile, const Step* step, double* peaks, double* scales) noexcept nogil:
        """A share is exp(value - peak) * scale in logs, and else value * scale. It is NaN for an impossible row."""
        cdef Py_ssize_t lane, i, n = tile.n_rows, lane_step = step.a >= 0
        cdef Py_ssize_t stride = self.program.width if step.a >= 0 else 1
        cdef const double* values = operand(tile, step.a)
        for lane in range(n):
            peaks[lane], scales[lane] = -INFINITY, 0
        for i in range(step.n[0] if tile.in_logs else 0):
            for lane in range(n):
                peaks[lane] = max(peaks[lane], values[i * stride + lane * lane_step])
        for i in range(step.n[0]):
            if lane_step and not tile.in_logs:
                for lane in range(n):
                    scales[lane] += values[i * stride + lane]
            else:
                for lane in range(n):
                    scales[lane] += linear(tile, values[i * stride + lane * lane_step], peaks[lane])
        for lane in range(n):
            scales[lane] = 1 / scales[lane] + 0 * tile.log_total[lane]

    cdef void report(self, Tile* tile, const Step* step) noexcept nogil:
        cdef double[WIDEST] peaks, scales
        cdef Py_ssize_t lane, i, best, size = step.n[0], lane_step = step.a >= 0
        cdef const int32_t* offsets = self.table(step.n[2])
        cdef const double* values = operand(tile, step.a)
        cdef double* out = self.outputs[step.n[1]] + tile.start * (size if step.action == POSTERIOR else 1)
        cdef const double* entry
        self.normalizers(tile, step, peaks, scales)
        if step.action == LIKELIEST:
            for lane in range(tile.n_rows):
                entry, best = values + lane * lane_step, 0
                for i in range(1, size):
                    best = i if entry[offsets[i]] > entry[offsets[best]] else best
                out[lane] = best + 0 * scales[lane]
        elif tile.in_logs:
            for i in range(size):
                for lane in range(tile.n_rows):
                    out[lane * size + i] = exp(values[offsets[i] + lane * lane_step] - peaks[lane]) * scales[lane]
        else:
            for i in range(size):
                entry = values + offsets[i]
                for lane in range(tile.n_rows):
                    out[lane * size + i] = entry[lane * lane_step] * scales[lane]

    cdef void count(self, Tile* tile, const Step* step, double* counts) noexcept nogil:
        cdef double[WIDEST] peaks, scales
        cdef int32_t[WIDEST] starts
        cdef Py_ssize_t lane, i, lane_step = step.a >= 0, stride = self.program.width if step.a >= 0 else 1
        cdef const int32_t* offsets = self.table(step.n[2])
        cdef const double* values = operand(tile, step.a)
        cdef double weight, share
        self.locate(tile, step, starts)
        if step.n[0] == 1:  # the whole family is observed
            for lane in range(tile.n_rows):
                counts[starts[lane]] += 1 if self.weights == NULL else self.weights[tile.start + lane]
            return
        self.normalizers(tile, step, peaks, scales)
        for lane in range(tile.n_rows):
            weight = scales[lane] * (1 if self.weights == NULL else self.weights[tile.start + lane])
            for i in range(step.n[0] if weight > 0 else 0):
                share = linear(tile, values[i * stride + lane * lane_step], peaks[lane])
                counts[starts[lane] + offsets[i]] += weight * share


cdef inline const double* operand(Tile* tile, int64_t address) noexcept nogil:
    return <const double*>tile.arena + address if address >= 0 else tile.constants + (-1 - address)


cdef inline double linear(Tile* tile, double value, double peak) noexcept nogil:
    return exp(value - peak) if tile.in_logs else value
