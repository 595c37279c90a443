"""Gaussians on rows with missing cells: their scores, expected moments and expected cells."""
cimport cython
cimport numpy as cnp

from probkern._core._dispatch cimport dtype_of
from probkern._core._moments cimport Moments
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer, ScoringJob
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_TABLE_PADDING, ck_kernels, ck_marginals, round_up

import numpy as np

cnp.import_array()


cdef const void* kept_as_table(values, const ck_kernels* kernels, list owner) except NULL:
    """A padded copy in the kernels' float type, which lives as long as `owner`."""
    cdef cnp.ndarray table = np.zeros(values.size + CK_TABLE_PADDING, dtype_of(kernels))
    table[: values.size] = values.ravel()
    owner.append(table)
    return cnp.PyArray_DATA(table)


cdef class Marginals(Scorer):
    """Scores the cells that a row has. `whole` is the scorer of the same Gaussians for rows that have all."""

    def __cinit__(self, Scorer whole not None, means, whiteners, constants, bint diagonal):
        self.whole, self.kernels, self.arrays = whole, whole.kernels, []
        self.n_components, self.n_features = k, d = whole.n_components, whole.n_features
        self.row_nanoseconds, self.marginalizes = 5 * whole.row_nanoseconds, True
        self.sorts_by_gaps = not diagonal and k * d > 8
        self.extra_work = self.kernels.incomplete_work_size(d, diagonal) * self.kernels.itemsize
        whiteners = np.broadcast_to(whiteners, (k, d) if diagonal else (k, d, d))
        lengths = whiteners if diagonal else np.hypot.reduce(whiteners, axis=1)
        self.gaussians = ck_marginals(
            d, k, diagonal, self.keep(constants.reshape(k)), self.keep(means.reshape(k, d)), self.keep(whiteners),
            self.keep(whiteners if diagonal else whiteners / np.abs(lengths[:, None])),
            self.keep(0.5 * np.log(2 * np.pi) - np.log(np.abs(lengths))),
        )

    cdef const void* keep(self, values) except NULL:
        return kept_as_table(values, self.kernels, self.arrays)

    cdef void score(self, Tile* tile) noexcept nogil:
        if self.kernels.all_finite(tile.x, round_up(tile.n_rows, self.kernels.panel_rows) * self.n_features):
            self.whole.score(tile)
        else:
            self.kernels.score_marginals(tile.x, tile.n_rows, &self.gaussians, tile.work, tile.scores, NULL, NULL)

    def impute(self, Scorer mixture not None, roots, Rows rows not None):
        """The rows, with each missing cell at its mean under the responsibilities that `mixture` gives."""
        if (mixture.kernels != self.kernels or mixture.extra_work < self.extra_work
                or (mixture.n_components, mixture.n_features) != (self.n_components, self.n_features)):
            raise ValueError("Expected a mixture of these components.")
        cdef Imputation job = Imputation.__new__(Imputation)
        cdef list owner = []
        cdef cnp.ndarray out = np.empty((rows.n_rows, rows.n_features), dtype_of(self.kernels))
        job.marginals, job.out = self, cnp.PyArray_BYTES(out)
        if not self.gaussians.diagonal:
            shape = self.n_components, self.n_features, self.n_features
            job.roots = kept_as_table(np.broadcast_to(roots, shape), self.kernels, owner)
        job.prepare(mixture, rows, self.row_nanoseconds, True, False)
        job.finish(True)
        return out


@cython.final
cdef class Imputation(ScoringJob):
    cdef Marginals marginals
    cdef const void* roots
    cdef char* out

    cdef void process(self, Tile* tile, double* unused) noexcept nogil:
        cdef Py_ssize_t d = self.scorer.n_features
        self.find_posterior(tile, self.negligible(), tile.weights)
        self.detach(tile)
        self.kernels.impute(tile.x, tile.n_rows, &self.marginals.gaussians, self.roots, tile.scores, tile.work)
        self.kernels.store_rows(tile.x, tile.n_rows, d, self.out + tile.start * d * self.kernels.itemsize)


@cython.final
cdef class ExpectedMoments(Moments):
    """The moments that each component expects of the rows, in its own whitened coordinates."""

    cdef Marginals marginals

    def __cinit__(self, centres, bint diagonal, Py_ssize_t itemsize, Marginals marginals not None):
        if (marginals.kernels != self.kernels or marginals.gaussians.diagonal != diagonal
                or (marginals.n_components, marginals.n_features) != (self.n_components, self.n_features)):
            raise ValueError("Expected one centre per component.")
        self.marginals = marginals
        self.row_nanoseconds = 3 * self.row_nanoseconds + marginals.row_nanoseconds
        self.extra_work = marginals.extra_work

    cdef void add_reweighted(self, Tile* tile, const void* weights, const void* responsibilities,
                             double* statistics) noexcept nogil:
        self.kernels.add_expected_moments(tile.x, tile.n_rows, &self.marginals.gaussians, weights, responsibilities,
                                          self.centre_data, tile.work, statistics)
