"""Passes that score rows against components, whatever their family."""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isinf, isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from probkern._core._arrays cimport is_real_array
from probkern._core._rebuilt cimport Rebuilt
from probkern._core._rows cimport Rows, tile_offset
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport real, round_up

from probkern._core.faults import require_finite

cnp.import_array()

cdef double SHRINK = 2.0 ** -32
cdef int MOST_SHRINKS = 2048 // 32

cdef enum Fault:
    NO_FAULT
    NOT_FINITE
    OVERFLOWED

cdef enum Result:
    SCORES
    LOG_TOTALS
    RESPONSIBILITIES
    LABELS_32
    LABELS_64


cdef class Scorer(Rebuilt):
    """Immutable components in the form that the kernels read, for one float type."""

    cdef void score(self, Tile* tile) noexcept nogil:
        """Set `tile.scores` to a log score for each component. Leave `tile.x` as it is."""

    cdef void pick_best(self, Tile* tile) noexcept nogil:
        """Set `tile.labels` and `tile.values` to each row's best component and its score."""
        self.score(tile)
        self.kernels.best_scores(tile.scores, tile.n_rows, self.n_components, tile.values, tile.labels)

    @property
    def itemsize(self):
        return self.kernels.itemsize

    def require_valid(self, Rows rows not None):
        """Name the first cell that cannot be scored, if there is one."""
        require_finite(rows, missing_ok=self.marginalizes)

    def scores(self, Rows rows not None, cnp.ndarray out=None, bint refuse_nonfinite=False,
               bint infinite_as_nan=False):
        """Each component's score, (n_rows, n_components). `out` is contiguous and of that size.

        A row with a NaN scores NaN. Any other with an infinity scores -inf, or NaN if asked.
        """
        cdef RowResults job = new_results()
        job.infinite_as_nan = infinite_as_nan
        return job.collect(self, rows, SCORES, out, refuse_nonfinite)

    def of_plain_points(self, cnp.ndarray x not None):
        """The short way to one component's scores of a real point or matrix, squeezed. None for any other x."""
        cdef int ndim = cnp.PyArray_NDIM(x)
        if not (1 <= ndim <= 2 and cnp.PyArray_DIM(x, ndim - 1) == self.n_features
                and (cnp.PyArray_ISFLOAT(x) or cnp.PyArray_ISINTEGER(x))):
            return None
        cdef Rows rows = Rows.__new__(Rows, x)
        cdef cnp.npy_intp n_rows = rows.n_rows
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(n_rows != 1, &n_rows, cnp.NPY_DOUBLE, 0)
        new_results().collect(self, rows, SCORES, out, False)
        return out

    def log_totals(self, Rows rows not None, bint refuse_nonfinite, cnp.ndarray out=None):
        """The log of the summed exponentials of each row's scores."""
        return new_results().collect(self, rows, LOG_TOTALS, out, refuse_nonfinite)

    def responsibilities(self, Rows rows not None, bint refuse_nonfinite, cnp.ndarray out=None):
        """The softmax of each row's scores, times its weight."""
        return new_results().collect(self, rows, RESPONSIBILITIES, out, refuse_nonfinite)

    def labels(self, Rows rows not None, bint refuse_nonfinite, bint narrow=False):
        """Each row's best component, as int64 or a `narrow` int32; -1 where the row is not finite."""
        return new_results().collect(self, rows, LABELS_32 if narrow else LABELS_64, None, refuse_nonfinite)

    def total(self, Rows rows not None, bint refuse_nonfinite, bint of_best=False):
        """The weighted sum of `log_totals`, or of each row's best score, on the rows' weight scale."""
        cdef Total job = Total.__new__(Total)
        total = job.new_totals(1)
        job.of_best, job.may_regroup = of_best, True
        job.prepare(self, rows, 0, True, False)
        job.finish(refuse_nonfinite)
        return float(total[0])


def ready_scorer(dict state not None, X):
    """A model's scorer and the rows of a plain matrix, if it has that scorer and no names to check. Or None."""
    scorers = state.get("_memo")
    if not (scorers and is_real_array(X) and cnp.PyArray_NDIM(X) == 2) or "feature_names_in_" in state:
        return None
    cdef Rows rows = Rows.__new__(Rows, X)
    cdef Scorer scorer = (<dict?>scorers).get(rows.itemsize)
    return (scorer, rows) if scorer is not None and scorer.n_features == rows.n_features else None


cdef class ScoringJob(TileJob):
    """A pass whose results are right for every row: not finite, or so far out that scores overflow."""

    cdef int prepare(self, Scorer scorer, Rows rows, double extra_nanoseconds, bint weighted,
                     bint scatters) except -1:
        if rows.n_features != scorer.n_features:
            raise ValueError(f"Expected {scorer.n_features} columns, not {rows.n_features}.")
        self.scorer, self.extra_work = scorer, max(self.extra_work, scorer.extra_work)
        cdef double nanoseconds = scorer.row_nanoseconds + 0.2 * scorer.n_components + extra_nanoseconds
        self.may_regroup &= scorer.sorts_by_gaps
        return self.plan(rows, scorer.kernels, scorer.n_components, nanoseconds, weighted, scatters or self.may_regroup)

    cdef void load(self, Tile* tile) noexcept nogil:
        TileJob.load(self, tile)
        if self.may_regroup:
            self.detach(tile)
            self.kernels.sort_by_gaps(tile.x, tile.n_rows, self.rows.n_features,
                                      tile.weights if self.weighted else NULL, tile.work, tile.order)

    cdef int finish(self, bint refuse_nonfinite) except -1:
        self.run()
        if self.saw_nonfinite and refuse_nonfinite:
            self.scorer.require_valid(self.rows)
        return 0

    cdef double negligible(self) noexcept nogil:
        """The log of a share too small to matter: a millionth of a rounding error."""
        return -30 if self.kernels.itemsize == 4 else -50

    cdef bint is_finite(self, const void* values, Tile* tile, Py_ssize_t n_columns) noexcept nogil:
        return self.kernels.all_finite(values, round_up(tile.n_rows, self.kernels.panel_rows) * n_columns)

    cdef void find_posterior(self, Tile* tile, double log_floor, const void* weights) noexcept nogil:
        """Score the tile, and set `values` to log totals. Given weights, leave responsibilities."""
        cdef Py_ssize_t k = self.scorer.n_components
        self.scorer.score(tile)
        self.kernels.posterior(tile.scores, tile.n_rows, k, log_floor, weights, tile.values)
        if self.is_finite(tile.values, tile, 1):
            return
        if self.scorer.is_discrete:
            self.note_faults(tile)
        else:
            self.rescore(tile)
            self.kernels.posterior(tile.scores, tile.n_rows, k, log_floor, weights, tile.values)
            self.mark_faults(tile)

    cdef void find_best(self, Tile* tile) noexcept nogil:
        """Score the tile, and set `labels` and `values` to each row's best component and score."""
        cdef Py_ssize_t k = self.scorer.n_components
        self.scorer.pick_best(tile)
        if self.is_finite(tile.values, tile, 1):
            return
        if self.scorer.is_discrete:
            self.note_faults(tile)
        else:
            self.rescore(tile)
            self.kernels.best_scores(tile.scores, tile.n_rows, k, tile.values, tile.labels)
            self.mark_faults(tile)

    cdef void note_faults(self, Tile* tile) noexcept nogil:
        """Some rows are bad or impossible. Their copies in the padding must not spoil a weighted sum."""
        cdef Py_ssize_t size = self.kernels.itemsize, n_copies = -tile.n_rows & (self.kernels.panel_rows - 1)
        self.saw_nonfinite = True
        memset(<char*>tile.values + tile.n_rows * size, 0, n_copies * size)

    cdef void rescore(self, Tile* tile) noexcept nogil:
        """Give each finite row a finite score, and any other row NaN.

        Far out, only a row's direction decides between components, so it is drawn in along its ray.
        """
        cdef int attempts_left
        cdef bint moved
        self.detach(tile)
        memset(tile.faults, NO_FAULT, tile.n_rows)
        for attempts_left in reversed(range(MOST_SHRINKS)):
            self.scorer.score(tile)
            if self.kernels.itemsize == 4:
                moved = draw_in(self, tile, <float*>tile.x, attempts_left > 0)
            else:
                moved = draw_in(self, tile, <double*>tile.x, attempts_left > 0)
            if not moved:
                break

    cdef void mark_faults(self, Tile* tile) noexcept nogil:
        """Put back the rows that `rescore` moved. Their true log score is below the type's range."""
        cdef Py_ssize_t r
        cdef double value
        self.load(tile)
        for r in range(tile.n_rows):
            if tile.faults[r] == NO_FAULT:
                continue
            value = NAN if tile.faults[r] == NOT_FINITE else -INFINITY
            if self.kernels.itemsize == 4:
                (<float*>tile.values)[r] = <float>value
            else:
                (<double*>tile.values)[r] = value


cdef real settle_row(ScoringJob job, Tile* tile, const real* x, Py_ssize_t r, real if_infinite) noexcept nogil:
    """Replace the NaNs that inf - inf left in a row's scores, and return its best score."""
    cdef Py_ssize_t j, d = job.rows.n_features, k = job.scorer.n_components, step = job.kernels.panel_rows
    cdef const real* cells = x + tile_offset(job.kernels, r, 0, d)
    cdef real* scores = <real*>tile.scores + tile_offset(job.kernels, r, 0, k)
    cdef bint has_nan = False, has_infinity = False
    cdef real best = -INFINITY
    for j in range(d):
        has_nan |= isnan(cells[j * step]) != 0 and not job.scorer.marginalizes
        has_infinity |= isinf(cells[j * step]) != 0
    if has_nan or has_infinity:
        job.saw_nonfinite, tile.faults[r] = True, NOT_FINITE
        best = NAN if has_nan else if_infinite
    for j in range(k):
        if has_nan or has_infinity:
            scores[j * step] = best
        elif isnan(scores[j * step]):
            scores[j * step] = -INFINITY
        else:
            best = max(best, scores[j * step])
    return best


cdef bint draw_in(ScoringJob job, Tile* tile, real* x, bint may_move) noexcept nogil:
    """Shrink the finite rows that have no finite score, and return whether there were any."""
    cdef Py_ssize_t r, j, d = job.rows.n_features, k = job.scorer.n_components
    cdef bint moved = False
    for r in range(round_up(tile.n_rows, job.kernels.panel_rows)):
        if r < tile.n_rows and settle_row(job, tile, x, r, <real>NAN) != -INFINITY:
            continue
        if r < tile.n_rows:
            tile.faults[r], moved = OVERFLOWED, True
            for j in range(d):
                x[tile_offset(job.kernels, r, j, d)] *= SHRINK
        if r >= tile.n_rows or not may_move:
            for j in range(k):
                (<real*>tile.scores)[tile_offset(job.kernels, r, j, k)] = 0
    return moved


@cython.final
cdef class RowResults(ScoringJob):
    cdef Result result
    cdef char* out
    cdef bint infinite_as_nan

    cdef object collect(self, Scorer scorer, Rows rows, Result result, cnp.ndarray out, bint refuse_nonfinite):
        cdef bint per_component = result == SCORES or result == RESPONSIBILITIES
        cdef cnp.npy_intp[2] shape = [rows.n_rows, scorer.n_components if per_component else 1]
        cdef int type_number = cnp.NPY_FLOAT if scorer.kernels.itemsize == 4 else cnp.NPY_DOUBLE
        if result == LABELS_32 or result == LABELS_64:
            type_number = cnp.NPY_INT32 if result == LABELS_32 else cnp.NPY_INT64
        if out is None:
            out = cnp.PyArray_EMPTY(1 + per_component, shape, type_number, 0)
        elif not (cnp.PyArray_ISCARRAY(out) and cnp.PyArray_TYPE(out) == type_number
                  and cnp.PyArray_SIZE(out) == shape[0] * shape[1]):
            raise ValueError("out does not fit the result.")
        self.result, self.out, self.may_regroup = result, cnp.PyArray_BYTES(out), result == LOG_TOTALS
        self.prepare(scorer, rows, 0, result == RESPONSIBILITIES, False)
        self.finish(refuse_nonfinite)
        return out

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef Py_ssize_t k = self.scorer.n_components, size = self.kernels.itemsize
        if self.result == LABELS_32:
            self.find_best(tile)
            memcpy(<int32_t*>self.out + tile.start, tile.labels, tile.n_rows * sizeof(int32_t))
        elif self.result == LABELS_64:
            self.find_best(tile)
            widen(tile.labels, tile.n_rows, <int64_t*>self.out + tile.start)
        elif self.result == LOG_TOTALS:
            self.find_posterior(tile, self.negligible(), NULL)
            if not self.may_regroup:
                memcpy(self.out + tile.start * size, tile.values, tile.n_rows * size)
            elif size == 4:
                restore_order(<float*>tile.values, tile.order, tile.n_rows, <float*>self.out + tile.start)
            else:
                restore_order(<double*>tile.values, tile.order, tile.n_rows, <double*>self.out + tile.start)
        else:
            if self.result == RESPONSIBILITIES:
                self.find_posterior(tile, -INFINITY, tile.weights)
            else:
                self.find_scores(tile)
            self.kernels.store_rows(tile.scores, tile.n_rows, k, self.out + tile.start * k * size)

    cdef void find_scores(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t r
        cdef double if_infinite = NAN if self.infinite_as_nan else -INFINITY
        self.scorer.score(tile)
        if self.is_finite(tile.scores, tile, self.scorer.n_components):
            return
        self.saw_nonfinite |= self.scorer.is_discrete
        for r in range(0 if self.scorer.is_discrete else tile.n_rows):
            if self.kernels.itemsize == 4:
                settle_row(self, tile, <float*>tile.x, r, <float>if_infinite)
            else:
                settle_row(self, tile, <double*>tile.x, r, if_infinite)


cdef inline void restore_order(const real* values, const int32_t* order, Py_ssize_t n, real* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[order[i]] = values[i]


cdef inline void widen(const int32_t* labels, Py_ssize_t n, int64_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = labels[i]


cdef inline RowResults new_results():
    return RowResults.__new__(RowResults)


@cython.final
cdef class Total(ScoringJob):
    cdef bint of_best

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        if self.of_best:
            self.find_best(tile)
        else:
            self.find_posterior(tile, self.negligible(), NULL)
        sums[0] += self.kernels.weighted_sum(tile.values, tile.weights, tile.n_rows)
