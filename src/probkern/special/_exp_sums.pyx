"""Sums of exponentials over the middle axis of (outer, length, inner), block by block.

One of three walks keeps the lanes full and the reads sequential:

- short contiguous rows are transposed, so that each lane has one;
- longer ones have vectors run along them;
- everything else is summed down its columns, a band of rows at a time. Where there are too few
  columns, `fold` rows are read as one. A long sum is cut into pieces, which threads share.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, exp

from probkern._core._convert cimport FlatReader
from probkern._core._dispatch cimport kernels_for
from probkern._core._jobs cimport Job
from probkern._core.ckernels cimport (CK_ALIGNMENT, CK_LOG_SOFTMAX, CK_SOFTMAX, CK_SOFTMAX_OF_TERMS, ceil_div,
                                      ck_ahead, ck_block, ck_exp_sums, ck_kernels, ck_shape, real, round_up)

cnp.import_array()

cdef Py_ssize_t BLOCK_BYTES = 8 << 10  # with its output and the next block, it fits the first-level cache
cdef Py_ssize_t SHORT_ROW = 48
cdef Py_ssize_t LONG_ROW_BYTES = 1 << 20  # a longer row leaves the second-level cache, and is worth threads
cdef Py_ssize_t STRIP_BYTES = 4 << 10, BAND_ROWS = 16
cdef Py_ssize_t PIECE_ROWS = 1024  # bounds the terms that are summed in float32
cdef ck_block NO_BLOCK = ck_block(NULL, 0)

cdef enum Goal:
    LOG_SUMS
    SOFTMAX
    LOG_SOFTMAX

cdef enum Step:
    ADD
    WRITE
    WHOLE

cdef enum Exchange:
    CLEAR
    SAVE
    RESTORE


cdef struct Sum:
    # exp(peak) * (ties + rest), as in ck_exp_sums
    double peak, ties, rest


cdef struct Scratch:
    void* buffer
    void* weight_buffer
    void* tile
    void* weight_tile
    void* norms
    ck_exp_sums sums


def log_sums(cnp.ndarray x not None, cnp.ndarray weights, tuple block, tuple shape, Py_ssize_t itemsize,
             bint with_signs, cnp.ndarray out):
    """Returns the logs, in `out` if given, and their signs or None."""
    logs = new_array(shape, itemsize) if out is None else out
    signs = new_array(shape, itemsize) if with_signs else None
    start(x, weights, block, itemsize, LOG_SUMS, logs, signs)
    return logs, signs


def normalize(cnp.ndarray x not None, tuple block, Py_ssize_t itemsize, bint log, cnp.ndarray out):
    if out is None:
        out = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), type_number(itemsize), 0)
    start(x, None, block, itemsize, LOG_SOFTMAX if log else SOFTMAX, out, None)
    return out


cdef inline int type_number(Py_ssize_t itemsize) noexcept:
    return cnp.NPY_FLOAT if itemsize == 4 else cnp.NPY_DOUBLE


cdef cnp.ndarray new_array(tuple shape, Py_ssize_t itemsize):
    cdef cnp.npy_intp[64] lengths
    cdef int axis
    for axis in range(len(shape)):
        lengths[axis] = shape[axis]
    return cnp.PyArray_EMPTY(len(shape), lengths, type_number(itemsize), 0)


cdef int start(cnp.ndarray x, cnp.ndarray weights, tuple block, Py_ssize_t itemsize, Goal goal, cnp.ndarray out,
               cnp.ndarray signs) except -1:
    cdef ck_shape shape = ck_shape(block[0], block[1], block[2])
    if cnp.PyArray_SIZE(x) == 0:
        out.fill(-INFINITY)
        if signs is not None:
            signs.fill(0)
        return 0
    cdef bint is_small = shape.length * shape.inner * itemsize <= BLOCK_BYTES
    cdef ExpSums job
    if is_small or (shape.inner == 1 and shape.length * itemsize <= LONG_ROW_BYTES):
        job = WholeSums.__new__(WholeSums)
    else:
        job = ColumnSums.__new__(ColumnSums)
    job.kernels, job.shape, job.goal = kernels_for(itemsize), shape, goal
    job.x = FlatReader(x)
    job.weights = None if weights is None else FlatReader(weights)
    job.out = cnp.PyArray_BYTES(out)
    job.signs = NULL if signs is None else cnp.PyArray_BYTES(signs)
    return job.compute()


cdef class ExpSums(Job):
    cdef const ck_kernels* kernels
    cdef ck_shape shape
    cdef Goal goal
    cdef FlatReader x, weights
    cdef char* out
    cdef char* signs
    cdef Py_ssize_t block_bytes, sums_bytes

    cdef int compute(self) except -1:
        raise NotImplementedError

    cdef double value_nanoseconds(self) noexcept:
        return self.kernels.itemsize * (0.025 if self.goal == LOG_SUMS else 0.05)

    cdef void reserve_scratch(self, Py_ssize_t n_values, Py_ssize_t n_sums) noexcept:
        self.block_bytes = round_up(n_values * self.kernels.itemsize, CK_ALIGNMENT)
        self.sums_bytes = round_up(n_sums * self.kernels.itemsize, CK_ALIGNMENT) + CK_ALIGNMENT
        self.reserve(4 * (self.block_bytes + self.sums_bytes))

    cdef Scratch carve(self, char* memory) noexcept nogil:
        cdef Py_ssize_t block = self.block_bytes, sums = self.sums_bytes
        cdef char* rest = memory + 4 * sums
        return Scratch(rest + block, rest + 2 * block, rest, rest + 3 * block, memory,
                       ck_exp_sums(memory + sums, memory + 2 * sums, memory + 3 * sums))

    cdef void write_logs(self, ck_exp_sums sums, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t offset = first * self.kernels.itemsize
        self.kernels.log_of_sums(sums, n, self.out + offset, self.signs + offset if self.signs else NULL)

    cdef ck_ahead look_ahead(self, const void* operand, ck_block x, ck_block out, Py_ssize_t step) noexcept nogil:
        """From what the kernel reads to `step` bytes past the input and the output."""
        step -= <Py_ssize_t>operand
        return ck_ahead(<Py_ssize_t>x.data + step, 0 if self.goal == LOG_SUMS else <Py_ssize_t>out.data + step)

    cdef void finish_in_cache(self, ck_shape shape, ck_block x, ck_block weights, Scratch* scratch, ck_block out,
                              ck_ahead ahead) noexcept nogil:
        """Sum a block that holds whole sums, and normalise it into `out` if that is the goal."""
        self.kernels.sum_exp(shape, x, weights, False, scratch.sums, out if self.goal == SOFTMAX else NO_BLOCK,
                             ahead)
        if self.goal == SOFTMAX:
            self.kernels.normalize(CK_SOFTMAX_OF_TERMS, shape, out, scratch.sums, scratch.norms, out, 0)
        elif self.goal == LOG_SOFTMAX:
            self.kernels.normalize(CK_LOG_SOFTMAX, shape, x, scratch.sums, scratch.norms, out, 0)


@cython.final
cdef class WholeSums(ExpSums):
    """Several whole slices along `outer` fit in one block."""

    cdef Py_ssize_t block_slices, chunk_slices
    cdef bint transposes

    cdef int compute(self) except -1:
        cdef ck_shape shape = self.shape
        cdef Py_ssize_t n_values = shape.length * shape.inner, panel = self.kernels.panel_rows
        self.transposes = shape.inner == 1 and shape.length <= SHORT_ROW and shape.outer >= 8
        self.block_slices = min(shape.outer, max(1, BLOCK_BYTES // (n_values * self.kernels.itemsize)))
        if self.transposes:
            self.block_slices = round_up(self.block_slices, panel)
        self.reserve_scratch(self.block_slices * n_values, self.block_slices * shape.inner)
        self.chunk_slices = self.split(shape.outer, (n_values + 3) * self.value_nanoseconds(), self.block_slices)
        return self.run()

    cdef void work(self, Py_ssize_t chunk, char* memory, double* unused) noexcept nogil:
        cdef Scratch scratch = self.carve(memory)
        cdef Py_ssize_t first = chunk * self.chunk_slices, stop = min(first + self.chunk_slices, self.shape.outer)
        while first < stop:
            self.do_block(first, min(self.block_slices, stop - first), &scratch)
            first += self.block_slices

    cdef void do_block(self, Py_ssize_t first, Py_ssize_t n, Scratch* scratch) noexcept nogil:
        cdef Py_ssize_t length = self.shape.length, inner = self.shape.inner, size = self.kernels.itemsize
        cdef Py_ssize_t offset = first * length * inner, count = n * length * inner
        cdef Py_ssize_t panel = self.kernels.panel_rows
        cdef ck_block x = ck_block(<void*>self.x.read(offset, count, scratch.buffer, size, 0), inner)
        cdef ck_block weights = NO_BLOCK, out = ck_block(self.out + offset * size, inner)
        if self.weights is not None:
            weights = ck_block(<void*>self.weights.read(offset, count, scratch.weight_buffer, size, 0), inner)
        cdef ck_ahead ahead = self.look_ahead(scratch.tile if self.transposes else x.data, x, out, count * size)
        if self.transposes:
            x = self.as_tile(x, n, scratch.tile)
            weights = self.as_tile(weights, n, scratch.weight_tile)
            self.finish_in_cache(ck_shape(ceil_div(n, panel), length, panel), x, weights, scratch, x, ahead)
            if self.goal != LOG_SUMS:
                self.kernels.store_rows(x.data, n, length, out.data)
        else:
            self.finish_in_cache(ck_shape(n, length, inner), x, weights, scratch, out, ahead)
        if self.goal == LOG_SUMS:
            self.write_logs(scratch.sums, first * inner, n * inner)

    cdef ck_block as_tile(self, ck_block rows, Py_ssize_t n, void* tile) noexcept nogil:
        if rows.data == NULL:
            return NO_BLOCK
        self.kernels.load_rows(ck_block(rows.data, self.shape.length), n, self.shape.length, tile)
        return ck_block(tile, self.kernels.panel_rows)


cdef struct Part:
    # Some rows and columns of one slice along `outer`.
    Py_ssize_t first_value, n_rows, n_columns
    Py_ssize_t first_sum  # in (outer, inner)
    Py_ssize_t piece


@cython.final
cdef class ColumnSums(ExpSums):
    """Parts of at most `piece_rows` by `strip` values. If a sum has several pieces, a first run
    collects them in `pieces`, (n_pieces, outer, inner), and a second writes the results."""

    cdef Py_ssize_t fold, strip, band_rows, piece_rows, n_strips, n_pieces, n_parts, chunk_parts
    cdef Sum* pieces
    cdef bint merged

    cdef int compute(self) except -1:
        cdef ck_shape shape = self.shape
        cdef Py_ssize_t size = self.kernels.itemsize, panel = self.kernels.panel_rows
        self.fold = choose_fold(shape, panel)
        self.strip = min(shape.inner, STRIP_BYTES // size)
        self.n_strips = ceil_div(shape.inner, self.strip)
        self.band_rows = max(BAND_ROWS, 2 * BLOCK_BYTES // (self.fold * self.strip * size))
        self.piece_rows = PIECE_ROWS * self.fold
        self.n_pieces = ceil_div(shape.length, self.piece_rows)
        self.reserve_scratch(self.band_rows * (self.fold * self.strip + 1), self.fold * self.strip)
        if self.n_pieces == 1:
            return self.run_parts(1)

        cdef Py_ssize_t i, n_sums = shape.outer * shape.inner
        cdef cnp.ndarray storage = new_array((self.n_pieces, n_sums, 3), 8)
        self.pieces = <Sum*>cnp.PyArray_DATA(storage)
        self.run_parts(self.n_pieces)
        for i in range(n_sums, self.n_pieces * n_sums):
            merge(&self.pieces[i % n_sums], self.pieces[i])
        self.merged = True
        return self.run_parts(1 if self.goal == LOG_SUMS else self.n_pieces)

    cdef int run_parts(self, Py_ssize_t n_pieces) except -1:
        cdef Py_ssize_t n_rows = min(self.shape.length, self.piece_rows)
        if self.merged and self.goal == LOG_SUMS:
            n_rows = 1
        self.n_pieces, self.n_parts = n_pieces, self.shape.outer * n_pieces * self.n_strips
        self.chunk_parts = self.split(self.n_parts, n_rows * self.strip * self.value_nanoseconds(), 1)
        return self.run()

    cdef void work(self, Py_ssize_t chunk, char* memory, double* unused) noexcept nogil:
        cdef Scratch scratch = self.carve(memory)
        cdef Py_ssize_t index, outer, piece, row, column, length = self.shape.length, inner = self.shape.inner
        for index in range(chunk * self.chunk_parts, min((chunk + 1) * self.chunk_parts, self.n_parts)):
            outer, piece = index // self.n_strips // self.n_pieces, index // self.n_strips % self.n_pieces
            row, column = piece * self.piece_rows, index % self.n_strips * self.strip
            self.do_part(Part((outer * length + row) * inner + column, min(self.piece_rows, length - row),
                              min(self.strip, inner - column), outer * inner + column, piece), &scratch)

    cdef void do_part(self, Part part, Scratch* scratch) noexcept nogil:
        cdef Sum* stored = NULL
        if self.pieces != NULL:
            stored = self.pieces + part.first_sum
        if not self.merged:
            if stored == NULL and self.fold == 1 and part.n_rows <= self.band_rows:
                self.walk(part, scratch, WHOLE)
                return
            self.exchange(scratch.sums, part.n_columns, NULL, CLEAR)
            self.walk(part, scratch, ADD)
        if stored != NULL and not self.merged:
            self.exchange(scratch.sums, part.n_columns, stored + part.piece * self.shape.outer * self.shape.inner, SAVE)
            return
        if stored != NULL or self.fold > 1:
            self.exchange(scratch.sums, part.n_columns, stored, RESTORE)
        if self.goal == LOG_SUMS:
            self.write_logs(scratch.sums, part.first_sum, part.n_columns)
        else:
            self.walk(part, scratch, WRITE)

    cdef void exchange(self, ck_exp_sums sums, Py_ssize_t n, Sum* stored, Exchange action) noexcept nogil:
        if self.kernels.itemsize == 4:
            exchange(<float*>sums.peak, <float*>sums.ties, <float*>sums.rest, n, self.fold, stored, action)
        else:
            exchange(<double*>sums.peak, <double*>sums.ties, <double*>sums.rest, n, self.fold, stored, action)

    cdef void walk(self, Part part, Scratch* scratch, Step step) noexcept nogil:
        """Take the part in bands of folded rows. Rows left over make one last, narrower row."""
        cdef Py_ssize_t size = self.kernels.itemsize, stride = self.fold * self.shape.inner, ahead
        cdef Py_ssize_t first = part.first_value, rows_left = part.n_rows
        cdef ck_shape band
        cdef ck_block x, weights, out
        while rows_left > 0:
            band = ck_shape(1, min(self.band_rows, rows_left // self.fold), self.fold * part.n_columns)
            if band.length == 0:
                band = ck_shape(1, 1, rows_left * part.n_columns)
            x = self.read(self.x, first, band, stride, scratch.buffer)
            weights = self.read(self.weights, first, band, stride, scratch.weight_buffer)
            out = ck_block(self.out + first * size, stride)
            ahead = (band.length * stride if rows_left > band.length else band.inner) * size
            if step == ADD:
                self.kernels.sum_exp(band, x, weights, True, scratch.sums, NO_BLOCK, ck_ahead(ahead, 0))
            elif step == WRITE:
                self.kernels.normalize(CK_SOFTMAX if self.goal == SOFTMAX else CK_LOG_SOFTMAX, band, x,
                                       scratch.sums, scratch.norms, out, ahead)
            else:
                self.finish_in_cache(band, x, weights, scratch, out, self.look_ahead(x.data, x, out, ahead))
                if self.goal == LOG_SUMS:
                    self.write_logs(scratch.sums, part.first_sum, part.n_columns)
            first += band.length * stride
            rows_left -= band.length * band.inner // part.n_columns

    cdef ck_block read(self, FlatReader source, Py_ssize_t first, ck_shape band, Py_ssize_t stride,
                       void* buffer) noexcept nogil:
        cdef Py_ssize_t r, size = self.kernels.itemsize
        if source is None:
            return NO_BLOCK
        if source.is_direct(size) or band.inner == stride:
            return ck_block(<void*>source.read(first, band.length * stride, buffer, size, 0), stride)
        # A stride of 1 would mean a contiguous row to the kernels.
        for r in range(band.length):
            source.copy(first + r * stride, band.inner, <char*>buffer + r * (band.inner + 1) * size, size, 0)
        return ck_block(buffer, band.inner + 1)


cdef Py_ssize_t choose_fold(ck_shape shape, Py_ssize_t panel) noexcept:
    """How many rows to read as one, so that they fill whole vectors or nearly."""
    cdef Py_ssize_t fold = 1
    while shape.inner * fold % panel != 0 and shape.inner * fold < 4 * panel and shape.length >= 32 * fold:
        fold *= 2
    return fold


cdef inline void merge(Sum* total, Sum other) noexcept nogil:
    if other.peak > total.peak:
        total[0], other = other, total[0]
    if other.peak == total.peak:
        total.ties += other.ties
        total.rest += other.rest
    else:
        total.rest += (other.ties + other.rest) * exp(other.peak - total.peak)


cdef void exchange(real* peak, real* ties, real* rest, Py_ssize_t n, Py_ssize_t fold, Sum* stored,
                   Exchange action) noexcept nogil:
    """Between the kernels' (fold, n) sums and n stored ones. With none stored, RESTORE unfolds in place."""
    cdef Py_ssize_t column, f, i
    cdef Sum total
    for column in range(n):
        total = Sum(-INFINITY, 0, 0)
        if action == RESTORE and stored != NULL:
            total = stored[column]
        elif action != CLEAR:
            for f in range(fold):
                i = f * n + column
                merge(&total, Sum(peak[i], ties[i], rest[i]))
        if action == SAVE:
            stored[column] = total
            continue
        for f in range(fold):
            i = f * n + column
            peak[i], ties[i], rest[i] = <real>total.peak, <real>total.ties, <real>total.rest
