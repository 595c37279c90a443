"""The recursions over sequences of rows, whatever scores them.

Sequence s is the rows starts[s] to starts[s + 1]. `initial` has the log chances of the first state: one row for all
sequences, or one each. Each pass returns a log probability per sequence: NaN if it has a bad row.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer, ScoringJob
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_ALIGNMENT, CK_LEAST_SHARE, ck_belief, ck_chain
from probkern.hmm._chain cimport Transitions
from probkern.hmm._symbols cimport Symbols

import numpy as np

cdef double WIDEST_TO_SCALE = 150  # the range of the log chances, at which the scaled pass is tried again
cdef double NANOSECONDS_PER_SIGNAL_CHECK = 50e6
cdef Py_ssize_t STEPS_PER_RUN = 1024  # after which the smoothed chances are brought back to their exact total


cdef struct Walker:  # one thread's place in one sequence
    ck_belief belief
    bint is_in_logs
    bint has_symbols, has_logs, has_ratios  # of this tile
    double* logs  # the tile's shifted scores, as rows
    double* ratios
    double* work


cdef class SequenceJob(ScoringJob):
    """A chunk is some whole sequences. Its rows are scored tile by tile, whatever the borders between those."""

    cdef Transitions transitions
    cdef Symbols symbols
    cdef const ck_chain* chain
    cdef const double[:, ::1] initial
    cdef const int64_t[::1] starts, borders
    cdef double[::1] results
    cdef Py_ssize_t[5] places
    cdef Py_ssize_t rows_per_check
    cdef object interruption
    cdef bint is_interrupted

    cdef object start(self, Scorer scorer, Transitions transitions, initial, Rows rows, starts, double passes,
                      bint refuse_nonfinite):
        cdef Py_ssize_t k = transitions.chain.n_states, width = transitions.chain.width, n_sequences = len(starts) - 1
        if (scorer.n_components != k or scorer.kernels.itemsize != 8 or initial.shape not in ((1, k), (n_sequences, k))
                or starts[0] < 0 or starts[n_sequences] > rows.n_rows or (np.diff(starts) < 0).any()):
            raise ValueError("Expected a float64 scorer and first chances for these states, and starts for these rows.")
        self.transitions, self.chain, self.initial, self.starts = transitions, &transitions.chain, initial, starts
        self.symbols = scorer if isinstance(scorer, Symbols) else None
        self.results = np.zeros(n_sequences)
        self.prepare(scorer, rows, passes * (4 + 0.02 * k * width), rows.has_zero_weights, False)
        self.borders = np.array([0, n_sequences])
        if self.n_chunks > 1 and n_sequences > 1:
            marks = np.arange(starts[0], starts[n_sequences], self.chunk_rows)
            self.borders = np.union1d(self.borders, np.searchsorted(starts, marks))
        self.n_chunks = self.borders.shape[0] - 1
        self.rows_per_check = <Py_ssize_t>(NANOSECONDS_PER_SIGNAL_CHECK * rows.n_rows / (self.nanoseconds + 1)) + 1
        self.places = [
            self.reserve(width * sizeof(double)),
            self.reserve(width * sizeof(double)),
            self.reserve(self.tile_rows * k * sizeof(double) + CK_ALIGNMENT),
            self.reserve(self.tile_rows * k * sizeof(double) + CK_ALIGNMENT),
            self.reserve(self.kernels.recursion_work_size(width) * sizeof(double)),
        ]
        self.run()
        if self.interruption is not None:
            raise self.interruption
        if self.saw_nonfinite and refuse_nonfinite:
            scorer.require_valid(rows)
        return self.results.base

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil:
        cdef Py_ssize_t s, row, n_steps, stop = self.starts[self.borders[chunk + 1]]
        cdef Tile tile = self.tile_in(scratch)
        cdef const Py_ssize_t* at = self.places
        cdef Walker walker = Walker(ck_belief(<double*>(scratch + at[0]), <double*>(scratch + at[1]), 0), True, False,
                                    False, False, <double*>(scratch + at[2]), <double*>(scratch + at[3]),
                                    <double*>(scratch + at[4]))
        row = tile.start = self.starts[self.borders[chunk]]
        for s in range(self.borders[chunk], self.borders[chunk + 1]):
            if row == self.starts[s + 1]:
                continue
            self.begin(&walker, s)
            while row < self.starts[s + 1]:
                if row == tile.start + tile.n_rows:
                    tile.start, tile.n_rows = row, min(self.tile_rows, stop - row)
                    if not self.may_go_on(row, tile.n_rows):
                        return
                    self.score(&tile, &walker)
                n_steps = min(self.starts[s + 1], tile.start + tile.n_rows) - row
                walker.belief.log_scale += sum_of(<double*>tile.values + row - tile.start, n_steps)
                self.advance(&walker, &tile, row - tile.start, n_steps)
                row += n_steps
            self.results[s] = self.end(&walker, s, sums)

    cdef bint may_go_on(self, Py_ssize_t row, Py_ssize_t n_rows) noexcept nogil:
        """One sequence can take minutes, so signals are checked inside a chunk too."""
        if row > 0 and row % self.rows_per_check < n_rows:
            self.check_signals()
        return not self.is_interrupted

    cdef void check_signals(self) noexcept with gil:
        """Apart, as a `with gil` block would make its whole function take the GIL on each return."""
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.interruption, self.is_interrupted = error, True

    cdef void score(self, Tile* tile, Walker* walker) noexcept nogil:
        """Set the tile's `values` to what its scores are shifted by. `logs_of` and `ratios_of` give those."""
        cdef Py_ssize_t k = self.chain.n_states
        self.load(tile)
        walker.has_logs = walker.has_ratios = False
        walker.has_symbols = self.symbols is not None and self.symbols.read(tile)
        if walker.has_symbols:
            return
        self.scorer.score(tile)
        self.kernels.shift_scores(<double*>tile.scores, tile.n_rows, k, <double*>tile.values)
        if not self.is_finite(tile.values, tile, 1):
            if self.scorer.is_discrete:
                self.note_faults(tile)
            else:
                self.rescore(tile)
                self.kernels.shift_scores(<double*>tile.scores, tile.n_rows, k, <double*>tile.values)
                self.mark_faults(tile)

    cdef const double* logs_of(self, Tile* tile, Walker* walker) noexcept nogil:
        if not walker.has_logs:
            if walker.has_symbols:
                self.symbols.copy_rows(tile, False, walker.logs)
            else:
                self.kernels.store_rows(tile.scores, tile.n_rows, self.chain.n_states, walker.logs)
            memset(walker.logs + tile.n_rows * self.chain.n_states, 0, CK_ALIGNMENT)
        walker.has_logs = True
        return walker.logs

    cdef const double* ratios_of(self, Tile* tile, Walker* walker) noexcept nogil:
        if not walker.has_ratios:
            if walker.has_symbols:
                self.symbols.copy_rows(tile, True, walker.ratios)
            else:
                self.kernels.find_ratios(self.logs_of(tile, walker), tile.n_rows * self.chain.n_states, walker.ratios)
            memset(walker.ratios + tile.n_rows * self.chain.n_states, 0, CK_ALIGNMENT)
        walker.has_ratios = True
        return walker.ratios

    cdef void begin(self, Walker* walker, Py_ssize_t s) noexcept nogil:
        cdef Py_ssize_t j, row = s if self.initial.shape[0] > 1 else 0
        for j in range(self.chain.width):
            walker.belief.predicted[j] = self.initial[row, j] if j < self.chain.n_states else -INFINITY
        walker.belief.log_scale, walker.is_in_logs = 0, True

    cdef void advance(self, Walker* walker, Tile* tile, Py_ssize_t first, Py_ssize_t n_steps) noexcept nogil:
        """Take these steps of the tile."""

    cdef double end(self, Walker* walker, Py_ssize_t s, double* sums) noexcept nogil:
        return 0


cdef inline double sum_of(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(n // 2):
        even, odd = even + values[2 * i], odd + values[2 * i + 1]
    return even + odd + (values[n - 1] if n % 2 else 0)


cdef inline double largest(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double peak = -INFINITY
    cdef Py_ssize_t i
    for i in range(n):
        peak = max(peak, values[i])
    return peak


cdef inline void scale_to(double total, double* values, Py_ssize_t n) noexcept nogil:
    cdef double present = sum_of(values, n), factor = total / present if present > 0 else 0
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = values[i] * factor if values[i] * factor > CK_LEAST_SHARE else 0


def forward(Scorer scorer not None, Transitions transitions not None, initial, Rows rows not None, starts,
            bint refuse_nonfinite, double[:, ::1] finals=None, double[:, ::1] filtered=None, uint8_t[::1] in_logs=None,
            bint only_logs=False, bint normalizes=False):
    """`finals` gets each sequence's last filtered log chances. `filtered` gets every step's chances, on any scale
    unless it `normalizes`, and as logs where `in_logs` is set. `only_logs` leaves the scaled pass out."""
    cdef Forward job = Forward.__new__(Forward)
    job.keep(filtered, in_logs, rows.n_rows, scorer.n_components)
    if finals is not None and (finals.shape[0], finals.shape[1]) != (len(starts) - 1, scorer.n_components):
        raise ValueError("Expected a row of finals per sequence.")
    job.finals, job.only_logs, job.normalizes = finals, only_logs, normalizes
    return job.start(scorer, transitions, initial, rows, starts, 1, refuse_nonfinite)


cdef class Forward(SequenceJob):
    cdef double* filtered
    cdef uint8_t* in_logs
    cdef double[:, ::1] finals
    cdef bint only_logs, normalizes

    cdef int keep(self, double[:, ::1] filtered, uint8_t[::1] in_logs, Py_ssize_t n_rows, Py_ssize_t k) except -1:
        self.finals = None
        if filtered is not None:
            if (filtered.shape[0], filtered.shape[1]) != (n_rows, k) or in_logs is None or in_logs.shape[0] != n_rows:
                raise ValueError("Expected a row of chances and a flag per step.")
            self.filtered, self.in_logs = &filtered[0, 0], &in_logs[0]
        return 0

    cdef void advance(self, Walker* walker, Tile* tile, Py_ssize_t first, Py_ssize_t n_steps) noexcept nogil:
        cdef Py_ssize_t t, done, k = self.chain.n_states, stop = first + n_steps
        cdef bint may_scale = not self.only_logs
        cdef double* out = NULL
        while first < stop:
            if self.filtered != NULL:
                out = self.filtered + (tile.start + first) * k
            self.switch(walker, may_scale)
            if walker.is_in_logs:
                done = self.kernels.forward_in_logs(self.chain, self.logs_of(tile, walker) + first * k, stop - first,
                                                    &walker.belief, out, walker.work)
            else:
                done = self.kernels.forward_scaled(self.chain, self.ratios_of(tile, walker) + first * k, stop - first,
                                                   &walker.belief, out, walker.work)
            may_scale = walker.is_in_logs and not self.only_logs
            if out != NULL:
                memset(self.in_logs + tile.start + first, walker.is_in_logs, done)
                for t in range(done if self.normalizes else 0):
                    self.normalize(out + t * k, walker.is_in_logs, self.only_logs, walker.work)
            first += done

    cdef void switch(self, Walker* walker, bint may_scale) noexcept nogil:
        """Put the belief in the form for the next steps."""
        cdef double* p = walker.belief.predicted
        cdef Py_ssize_t j, width = self.chain.width
        if not may_scale and not walker.is_in_logs:
            self.kernels.log(p, width, p)
            walker.is_in_logs = True
        elif may_scale and walker.is_in_logs:
            for j in range(self.chain.n_states):
                if -INFINITY < p[j] < -WIDEST_TO_SCALE:
                    return
            self.kernels.exp(p, width, p)
            memset(walker.belief.filtered, 0, width * sizeof(double))
            walker.is_in_logs = False

    cdef double normalize(self, double* row, bint is_in_logs, bint to_logs, double* work) noexcept nogil:
        """Make chances that sum to 1, or their logs. Returns the log of their sum if `to_logs`."""
        cdef Py_ssize_t j, k = self.chain.n_states
        cdef double total, peak = 0
        if is_in_logs:
            peak = largest(row, k)
            for j in range(k):
                row[j] = row[j] - peak if peak > -INFINITY else peak
            self.kernels.exp(row, k, work)
        if not (is_in_logs or to_logs):
            scale_to(1, row, k)
            return 0
        total = sum_of(work if is_in_logs else row, k)
        if not to_logs:
            for j in range(k):
                row[j] = work[j] / total
            return 0
        if not is_in_logs:
            self.kernels.log(row, k, row)
        total = log(total)
        for j in range(k):
            row[j] -= total
        return peak + total

    cdef double end(self, Walker* walker, Py_ssize_t s, double* sums) noexcept nogil:
        cdef double* last = walker.belief.filtered
        if self.finals is None and not walker.is_in_logs:
            return walker.belief.log_scale + log(sum_of(last, self.chain.n_states))
        cdef double total = self.normalize(last, walker.is_in_logs, True, walker.work)
        if self.finals is not None:
            memcpy(&self.finals[s, 0], last, self.chain.n_states * sizeof(double))
        return walker.belief.log_scale + total


def smooth(Scorer scorer not None, Transitions transitions not None, initial, Rows rows not None, starts,
           bint refuse_nonfinite, double[:, ::1] out not None, const double[::1] weights=None, bint counts=False):
    """`out` gets each step's chances given its whole sequence, times that sequence's weight.

    With `counts`, returns also the expected first states, and the expected transitions in two parts: the first must
    still be multiplied by the transition matrix.
    """
    cdef Py_ssize_t k = scorer.n_components, width = transitions.chain.width
    if weights is not None and weights.shape[0] != len(starts) - 1:
        raise ValueError("Expected a weight per sequence.")
    cdef Smoothing job = Smoothing.__new__(Smoothing)
    in_logs = np.empty(rows.n_rows, np.uint8)
    job.keep(out, in_logs, rows.n_rows, k)
    job.weights = weights
    totals = job.new_totals((2 * width + 1) * width * counts).reshape(-1, width)
    results = job.start(scorer, transitions, initial, rows, starts, 3 + counts, refuse_nonfinite)
    return (results, totals[2 * width, :k], totals[:k, :k], totals[width : width + k, :k]) if counts else results


@cython.final
cdef class Smoothing(Forward):
    cdef const double[::1] weights

    cdef double end(self, Walker* walker, Py_ssize_t s, double* sums) noexcept nogil:
        cdef double result = Forward.end(self, walker, s, sums), weight = 1 if self.weights is None else self.weights[s]
        cdef Py_ssize_t j, k = self.chain.n_states, size = self.chain.width * self.chain.width
        cdef Py_ssize_t first, start = self.starts[s], stop = self.starts[s + 1] - 1
        cdef double* gamma = walker.belief.predicted
        cdef double* pairs = sums if self.n_totals else NULL
        memset(gamma, 0, self.chain.width * sizeof(double))
        memcpy(gamma, self.filtered + stop * k, k * sizeof(double))
        self.normalize(gamma, self.in_logs[stop], False, walker.work)
        scale_to(weight, gamma, k)
        memcpy(self.filtered + stop * k, gamma, k * sizeof(double))
        while stop > start and self.may_go_on(stop, STEPS_PER_RUN):
            first = self.start_of_run(max(start, stop - STEPS_PER_RUN), stop)
            if self.in_logs[first]:
                self.kernels.smooth_in_logs(self.chain, self.filtered + first * k, stop - first, gamma,
                                            pairs + size if pairs else NULL, walker.work)
            else:
                self.kernels.smooth_scaled(self.chain, self.filtered + first * k, stop - first, gamma, pairs,
                                           walker.work)
            scale_to(weight, gamma, k)
            stop = first
        for j in range(k if pairs else 0):
            sums[2 * size + j] += gamma[j]
        return result

    cdef Py_ssize_t start_of_run(self, Py_ssize_t least, Py_ssize_t stop) noexcept nogil:
        """The first of the steps before `stop` that are all in the same form."""
        cdef Py_ssize_t t
        cdef uint8_t differs = 0, form = self.in_logs[stop - 1]
        for t in range(least, stop):
            differs |= self.in_logs[t] ^ form
        while differs and self.in_logs[stop - 1] == form:
            stop -= 1
        return stop if differs else least


def viterbi(Scorer scorer not None, Transitions transitions not None, initial, Rows rows not None, starts,
            bint refuse_nonfinite):
    """Returns the log probability of each sequence with its likeliest states, and those states."""
    cdef Viterbi job = Viterbi.__new__(Viterbi)
    job.pointers, job.path = np.empty((rows.n_rows, scorer.n_components), np.uint16), np.empty(rows.n_rows, np.int64)
    return job.start(scorer, transitions, initial, rows, starts, 1.5, refuse_nonfinite), job.path.base


@cython.final
cdef class Viterbi(SequenceJob):
    cdef uint16_t[:, ::1] pointers
    cdef int64_t[::1] path

    cdef void advance(self, Walker* walker, Tile* tile, Py_ssize_t first, Py_ssize_t n_steps) noexcept nogil:
        cdef Py_ssize_t k = self.chain.n_states
        self.kernels.viterbi(self.chain, self.logs_of(tile, walker) + first * k, n_steps, &walker.belief,
                             <uint16_t*>walker.ratios)
        memcpy(&self.pointers[tile.start + first, 0], walker.ratios, n_steps * k * sizeof(uint16_t))

    cdef double end(self, Walker* walker, Py_ssize_t s, double* unused) noexcept nogil:
        cdef const double* last = walker.belief.filtered
        cdef const uint16_t* pointers = &self.pointers[0, 0]
        cdef int64_t* path = &self.path[0]
        cdef Py_ssize_t t, state = 0, k = self.chain.n_states, stop = self.starts[s + 1]
        for t in range(k):
            state = t if last[t] > last[state] else state
        cdef double result = walker.belief.log_scale + last[state]
        path[stop - 1] = state
        if 1 < k <= 4:
            trace_few(pointers, k, self.starts[s], stop - 1, path)
            return result
        for t in reversed(range(self.starts[s], stop - 1)):
            path[t] = state = pointers[t * k + state]
        return result


cdef inline void trace_few(const uint16_t* pointers, Py_ssize_t k, Py_ssize_t first, Py_ssize_t last,
                           int64_t* path) noexcept nogil:
    """A step's pointers fit one word, so the step waits for a shift and not for a load."""
    cdef uint64_t word, shift = path[last] << 4
    cdef const uint16_t* row
    cdef Py_ssize_t t
    for t in reversed(range(first, last)):
        row = pointers + t * k
        word = row[0] | <uint64_t>row[1] << 16 | <uint64_t>row[2] << 32 | <uint64_t>row[3] << 48
        shift = word << 4 >> shift & 48
        path[t] = shift >> 4
