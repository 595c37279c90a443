"""One step of Lloyd's algorithm, which looks only at the rows that could have changed sides.

A row's nearest centre leads the next by some distance. A step can shorten that lead by no more than
the move of its own centre plus the longest other move. Each cluster's `wear` is the running sum of
those, and a row's `limit` is the wear at which its lead could be used up.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from probkern._core._arrays cimport doubles, empty, packed, zeros
from probkern._core._rows cimport Rows, tile_offset
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport real
from probkern.cluster._centres cimport Centres

cnp.import_array()

cdef enum:
    WINDOW = 4096  # rows that are sifted at once
    HEAD = 3  # sums before the offsets: the net rows, the net weight, and the rows that arrived

cdef double MOST_WEAR = 1e38  # limits are float32, which overflows above this. There, all rows are tried
cdef double DENSE = 0.7  # where more rows than this are in doubt, it is quicker to load them all


def reassign(Centres scorer not None, const double[:, ::1] means not None, Rows rows not None,
             int32_t[::1] labels not None, float[::1] limits, wear, double share):
    """Move each row to its nearest centre. A label of -1 is in no cluster yet. Without `limits`, all rows are tried.

    Returns how many rows were tried, and per cluster what it gained: rows, weight, arrivals, and the weighted
    offsets from its mean. `share` is about the part of the rows that will be tried.
    """
    cdef Py_ssize_t i, k = scorer.n_components, d = scorer.n_features
    cdef cnp.ndarray worn = packed(wear, 1), rounded = empty((k,), cnp.NPY_FLOAT)
    cdef float* floats = <float*>cnp.PyArray_DATA(rounded)
    if (not (means.shape[0] == len(worn) == k and means.shape[1] == rows.n_features == d)
            or labels.shape[0] != rows.n_rows or (limits is not None and limits.shape[0] != rows.n_rows)):
        raise ValueError("Expected the scorer's centres and their wear, and a label and a limit per row.")
    for i in range(k):
        floats[i] = <float>doubles(worn)[i] if doubles(worn)[i] < MOST_WEAR else INFINITY
    cdef Reassignment job = Reassignment.__new__(Reassignment)
    job.scorer, job.means, job.labels, job.wear = scorer, &means[0, 0], &labels[0], floats
    if limits is not None:
        job.limits = &limits[0]
    totals = job.new_totals(1 + k * (HEAD + d))
    job.plan(rows, scorer.kernels, 0, 0.5 + share * scorer.row_nanoseconds, False, False)
    job.doubts_at = job.reserve(max(<Py_ssize_t>WINDOW, job.tile_rows) * sizeof(int32_t))
    job.run()
    return totals[0], totals[1:].reshape(k, HEAD + d)


def take_gains(gains, cnp.ndarray tallies not None, cnp.ndarray means not None, scales):
    """Add what `reassign` found to the clusters' means, and to their sizes, weights, heaviest weights so far and wear.

    Returns whether any row arrived anywhere, and the sum of the means' squared moves.
    """
    cdef cnp.ndarray sums = packed(gains, 2), units = None if scales is None else packed(scales, 1)
    cdef Py_ssize_t i, j, k = len(sums), d = cnp.PyArray_DIM(sums, 1) - HEAD
    if not (packed(tallies, 2) is tallies and cnp.PyArray_SIZE(tallies) == 4 * k and packed(means, 2) is means
            and cnp.PyArray_SIZE(means) == k * d and (units is None or len(units) == d)):
        raise ValueError("Expected four tallies and a mean for each cluster, and a scale for each column.")
    cdef cnp.ndarray lengths = zeros(k)
    cdef double* sizes = doubles(tallies)
    cdef double* weights = sizes + k
    cdef const double* gain
    cdef double move, square, total = 0, longest = 0, second = 0
    cdef bint has_moved = False
    for i in range(k):
        gain, square = doubles(sums) + i * (HEAD + d), 0
        sizes[i], weights[i], has_moved = sizes[i] + gain[0], weights[i] + gain[1], has_moved or gain[2] != 0
        weights[k + i] = max(weights[k + i], weights[i])
        for j in range(d if sizes[i] > 0 and weights[i] > 0 else 0):
            move = gain[HEAD + j] / weights[i]
            doubles(means)[i * d + j] += move
            square += (move if units is None else move * doubles(units)[j]) ** 2
        total, doubles(lengths)[i] = total + square, sqrt(square)
        longest, second = max(longest, sqrt(square)), max(second, min(longest, sqrt(square)))
    for i in range(k):
        weights[2 * k + i] += doubles(lengths)[i] + (second if doubles(lengths)[i] == longest else longest)
    return has_moved, total


@cython.final
cdef class Reassignment(TileJob):
    cdef Centres scorer
    cdef const double* means
    cdef const float* wear
    cdef float* limits
    cdef int32_t* labels
    cdef Py_ssize_t doubts_at

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil:
        cdef Py_ssize_t start = chunk * self.chunk_rows, stop = min(start + self.chunk_rows, self.rows.n_rows)
        cdef Py_ssize_t window = max(1, WINDOW // self.tile_rows) * self.tile_rows
        cdef Tile tile = self.tile_in(scratch)
        while start < stop:
            self.sift(&tile, start, min(window, stop - start), <int32_t*>(scratch + self.doubts_at), sums)
            start += window

    cdef void sift(self, Tile* tile, Py_ssize_t start, Py_ssize_t n_rows, int32_t* doubts, double* sums) noexcept nogil:
        cdef Py_ssize_t done = 0, n_doubts = n_rows
        if self.limits != NULL:
            n_doubts = find_doubts(self.labels + start, self.limits + start, self.wear, n_rows, doubts)
        if n_doubts > DENSE * n_rows:
            n_doubts, doubts = n_rows, NULL
        sums[0] += n_doubts
        while done < n_doubts:
            tile.n_rows = min(self.tile_rows, n_doubts - done)
            if doubts == NULL:
                tile.start = start + done
                self.load(tile)
            else:
                tile.x, tile.start, tile.ahead = tile.own_x, start, 0
                self.rows.gather(self.kernels, start, doubts + done, tile.n_rows, tile.x, tile.work)
                if self.rows.fillers != NULL:
                    self.rows.fill_missing(self.kernels, tile.n_rows, tile.x)
            self.scorer.pick_two(tile, NULL if self.limits == NULL else tile.memo)
            if self.kernels.itemsize == 4:
                settle(self, tile, <float*>tile.memo, NULL if doubts == NULL else doubts + done, sums + 1)
            else:
                settle(self, tile, <double*>tile.memo, NULL if doubts == NULL else doubts + done, sums + 1)
            done += tile.n_rows


cdef Py_ssize_t find_doubts(const int32_t* labels, const float* limits, const float* wear, Py_ssize_t n_rows,
                            int32_t* doubts) noexcept nogil:
    cdef Py_ssize_t r, n_doubts = 0
    for r in range(n_rows):
        doubts[n_doubts] = <int32_t>r
        n_doubts += not limits[r] > wear[max(labels[r], 0)]
    return n_doubts


cdef void settle(Reassignment job, Tile* tile, real* leads, const int32_t* offsets, double* sums) noexcept nogil:
    """Record the tile's labels and limits, and book the rows that moved."""
    cdef int32_t* labels = job.labels + tile.start
    cdef int32_t* movers = <int32_t*>tile.work
    cdef const int32_t* found = tile.labels
    cdef const float* wear = job.wear
    cdef float* limits = job.limits + tile.start
    cdef Py_ssize_t r, i, n_movers = 0, n_rows = tile.n_rows
    if job.limits != NULL:
        job.kernels.find_leads(tile.values, n_rows, leads)
        for r in range(n_rows):  # the factor outweighs the rounding of the limit and of the wear
            limits[r if offsets == NULL else offsets[r]] = <float>(leads[r] + wear[max(found[r], 0)]) * <float>0.999999
    for r in range(n_rows):
        movers[n_movers] = <int32_t>r
        n_movers += labels[r if offsets == NULL else offsets[r]] != found[r]
    for i in range(n_movers):
        r = movers[i]
        book(job, <real*>tile.x + tile_offset(job.kernels, r, 0, job.rows.n_features),
             tile.start + (r if offsets == NULL else offsets[r]), found[r], sums)


cdef inline void book(Reassignment job, const real* x, Py_ssize_t row, int32_t label, double* sums) noexcept nogil:
    cdef Py_ssize_t j, side, k, d = job.rows.n_features, step = job.kernels.panel_rows
    cdef double weight = job.rows.weight_of(row), sign
    cdef const double* mean
    cdef double* cluster
    if weight == 0 or label < 0:
        return
    for side in range(1 + (job.labels[row] >= 0)):
        k, sign = job.labels[row] if side else label, 1 - 2 * side
        cluster, mean = sums + k * (HEAD + d), job.means + k * d
        cluster[0] += sign
        cluster[1] += sign * weight
        cluster[2] += 1 - side
        for j in range(d):
            cluster[HEAD + j] += sign * weight * (x[j * step] - mean[j])
    job.labels[row] = label
