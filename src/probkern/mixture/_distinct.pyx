"""Merges equal rows into one of their total weight. Tables of bits and categories often have few different rows."""
cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from probkern._core._dispatch cimport kernels_for
from probkern._core._rows cimport Rows, tile_offset
from probkern._core._tiles cimport Tile, TileJob

import numpy as np


def distinct_rows(Rows rows not None, Py_ssize_t most):
    """The different labelled rows that have weight. None if there are more than `most`."""
    cdef const int32_t[::1] labels = rows.labels
    if labels is not None and labels.shape[0] != rows.n_rows:
        raise ValueError("Expected a label per row.")
    cdef Merging job = Merging.__new__(Merging)
    cdef int n_bits = int(2 * most + 2).bit_length()
    job.labels, job.most, job.shift = labels, most, 64 - n_bits
    job.slots, job.weights = np.full(1 << n_bits, -1, np.int32), np.zeros(most + 1)
    found = np.zeros((most + 1, rows.n_features + 1))
    job.found = found.view(np.uint64)
    job.plan(rows, kernels_for(8), 0, rows.n_features, True, False)
    job.is_serial = True
    job.run()
    if job.n_found > most:
        return None
    found, d = found[: job.n_found], rows.n_features
    merged = Rows(found[:, :d], rows.names, job.weights.base[: job.n_found] / rows.weight_scale)
    return merged if labels is None else merged.with_labels(found[:, d].astype(np.int32))


@cython.final
cdef class Merging(TileJob):
    cdef const int32_t[::1] labels
    cdef int32_t[::1] slots  # a hash table of indices into `found`
    cdef uint64_t[:, ::1] found  # the bits of the cells, and then those of the label
    cdef double[::1] weights
    cdef Py_ssize_t n_found, most
    cdef int shift

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        if self.n_found <= self.most:
            TileJob.work(self, chunk, scratch, unused)

    cdef void process(self, Tile* tile, double* unused) noexcept nogil:
        cdef Py_ssize_t r, d = self.rows.n_features
        cdef double label = 0, weight
        cdef uint64_t label_bits
        cdef const uint64_t* cells
        for r in range(tile.n_rows):
            weight = (<double*>tile.weights)[r]
            if self.labels is not None:
                label = self.labels[tile.start + r]
            if weight > 0 and self.n_found <= self.most:
                memcpy(&label_bits, &label, 8)
                cells = <uint64_t*>tile.x + tile_offset(self.kernels, r, 0, d)
                self.weights[self.index_of(cells, label_bits)] += weight

    cdef inline Py_ssize_t index_of(self, const uint64_t* cells, uint64_t label) noexcept nogil:
        cdef Py_ssize_t j, d = self.rows.n_features, step = self.kernels.panel_rows
        cdef uint64_t key = label, differences
        cdef uint64_t* known
        for j in range(d):  # the bits of a whole number are at the top, so they are turned down
            key = (key >> 7 | key << 57) + cells[j * step]
        cdef Py_ssize_t slot = ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> self.shift
        while self.slots[slot] >= 0:
            known = &self.found[self.slots[slot], 0]
            differences = known[d] ^ label
            for j in range(d):
                differences |= known[j] ^ cells[j * step]
            if differences == 0:
                return self.slots[slot]
            slot = (slot + 1) & (self.slots.shape[0] - 1)
        known = &self.found[self.n_found, 0]
        for j in range(d):
            known[j] = cells[j * step]
        known[d], self.slots[slot] = label, <int32_t>self.n_found
        self.n_found += 1
        return self.n_found - 1
