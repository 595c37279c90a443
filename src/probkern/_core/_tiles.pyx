"""The loop over tiles that every pass over rows shares."""
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from probkern._core._jobs cimport Job
from probkern._core._rows cimport Rows
from probkern._core.ckernels cimport CK_ALIGNMENT, ck_kernels, round_up

# In bytes. A tile and its scores should stay in the first-level cache. A scatter ends each tile
# by summing the lanes of every product, so it needs long columns, and settles for the second.
cdef Py_ssize_t SMALL_TILE = 12 << 10, LARGE_TILE = 256 << 10
cdef Py_ssize_t SCATTER_COLUMN = 2 << 10, STREAMED_TILE = 4 << 10


cdef class TileJob(Job):
    """A job that calls `process` on each tile of some rows."""

    cdef int plan(self, Rows rows, const ck_kernels* kernels, Py_ssize_t n_components, double row_nanoseconds,
                  bint weighted, bint scatters) except -1:
        """Size the tiles and chunks. Call it after `new_totals`, and before `run`."""
        cdef Py_ssize_t d = rows.n_features, size = kernels.itemsize, panel = kernels.panel_rows
        cdef Py_ssize_t column = min(<Py_ssize_t>LONGEST_COLUMN, SMALL_TILE // (d + n_components))
        if self.n_totals == 0 and row_nanoseconds < 0.4 * d:  # memory is the limit, and short turns keep it busy
            column = min(column, STREAMED_TILE // d)
        # Short runs of many columns are slow to fetch. But the borders of sums must not depend on the layout.
        if scatters or (self.n_totals == 0 and d > 16 and rows.lies_by_columns()):
            column = max(column, min(SCATTER_COLUMN, LARGE_TILE // (d + n_components // 2)))
        self.rows, self.kernels, self.weighted = rows, kernels, weighted
        self.tile_rows = round_up(max(1, min(column // size // panel * panel, rows.n_rows)), panel)
        self.chunk_rows = self.split(rows.n_rows, (row_nanoseconds + 0.15 * d) * size / 8, self.tile_rows)

        column = self.tile_rows * size
        self.offsets = [
            self.reserve(d * column),
            self.reserve(n_components * column),
            self.reserve(column),
            self.reserve(column),
            self.reserve(self.tile_rows * sizeof(int32_t)),
            self.reserve((self.tile_rows + 1) * sizeof(int32_t)),
            self.reserve(self.tile_rows),
            self.reserve(kernels.moments_work_size(self.tile_rows, d) * size + self.extra_work),
            self.reserve((n_components + 1) * column + CK_ALIGNMENT),
        ]
        return 0

    cdef void shorten_for_products(self, Py_ssize_t n_columns) noexcept:
        """After `plan`. With so few sums of products, it pays to keep a tile and its copy in the first-level cache."""
        if 2 < n_columns <= 40:
            self.tile_rows = min(self.tile_rows, 4 * self.kernels.panel_rows)

    cdef Tile tile_in(self, char* scratch) noexcept nogil:
        cdef const Py_ssize_t* at = self.offsets
        return Tile(0, 0, 0, scratch + at[0], scratch + at[0], scratch + at[1], scratch + at[2], scratch + at[3],
                    <int32_t*>(scratch + at[4]), <int32_t*>(scratch + at[5]), scratch + at[6], scratch + at[7],
                    scratch + at[8])

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil:
        cdef Py_ssize_t stop = min((chunk + 1) * self.chunk_rows, self.rows.n_rows)
        cdef Tile tile = self.tile_in(scratch)
        tile.start = chunk * self.chunk_rows
        while tile.start < stop:
            tile.n_rows = min(self.tile_rows, stop - tile.start)
            self.load(&tile)
            self.process(&tile, sums)
            tile.start += tile.n_rows

    cdef void load(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t row_bytes = self.rows.n_features * self.kernels.itemsize, stop = tile.start + tile.n_rows
        cdef Py_ssize_t borders = tile.start | (0 if stop == self.rows.n_rows else stop)
        if self.rows.tiled_for == self.kernels and not borders & (self.kernels.panel_rows - 1):
            tile.x, tile.ahead = self.rows.tiles + tile.start * row_bytes, tile.n_rows * row_bytes
        elif not self.skips_features:
            tile.x = tile.own_x
            tile.ahead = self.rows.load(self.kernels, tile.start, tile.n_rows, tile.x, tile.work)
        # Unit weights stay in place from one whole tile to the next.
        if self.weighted and (self.rows.weight_column.data != NULL or tile.start % self.chunk_rows == 0
                              or tile.n_rows < self.tile_rows):
            self.rows.load_weights(self.kernels, tile.start, tile.n_rows, tile.weights)
        if self.weighted and self.rows.has_zero_weights:
            self.detach(tile)
            self.rows.replace_weightless(self.kernels, tile.n_rows, tile.weights, tile.x, tile.work)
        if self.rows.fillers != NULL:
            self.detach(tile)
            self.rows.fill_missing(self.kernels, tile.n_rows, tile.x)

    cdef void detach(self, Tile* tile) noexcept nogil:
        """Call it before changing `tile.x`."""
        cdef Py_ssize_t n_values = round_up(tile.n_rows, self.kernels.panel_rows) * self.rows.n_features
        if tile.x != tile.own_x:
            tile.x, tile.ahead = memcpy(tile.own_x, tile.x, n_values * self.kernels.itemsize), 0

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        pass
