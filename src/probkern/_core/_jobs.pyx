"""Runs the chunks of a job on the caller's thread and on as many pool threads as pay off."""
cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from probkern._core.ckernels cimport CK_ALIGNMENT, ceil_div, round_up

import os

from probkern._core.threads import enlist, get_num_threads

cnp.import_array()

cdef extern from "<stdatomic.h>" nogil:
    # Plain reads and writes of these are atomic and sequentially consistent too.
    ctypedef long long atomic_llong
    long long atomic_fetch_add(atomic_llong* counter, long long step)
    long long atomic_exchange(atomic_llong* flag, long long value)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef double CHUNK_NANOSECONDS = 25e3
cdef double NANOSECONDS_PER_THREAD = 60e3  # about the time that a sleeping thread takes to join
cdef double NANOSECONDS_TO_LINGER = 150e3  # for the next job, which saves it that time
cdef double NANOSECONDS_PER_SIGNAL_CHECK = 10e6
cdef double NANOSECONDS_TO_KEEP_GIL = 5e3
cdef Py_ssize_t SLOTS_PER_THREAD = 4
cdef Py_ssize_t WINDOW_BYTES = 16 << 20


cdef class Job:
    """Work in independent chunks, each of which may add to `n_totals` sums.

    Chunks depend on the shape of the problem alone, and their sums are added in order, so the
    result has the same bits on any number of threads.
    """

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil:
        """Do one chunk. `sums` starts at zero, and `scratch` is aligned."""

    cdef void combine(self, const double* sums) noexcept nogil:
        """Merge the next chunk's sums into `totals`, which start at zero."""
        cdef double* totals = self.totals
        cdef Py_ssize_t i
        for i in range(self.n_totals):
            totals[i] += sums[i]

    cdef Py_ssize_t split(self, Py_ssize_t n_items, double item_nanoseconds, Py_ssize_t step) noexcept:
        """Divide items into chunks of a multiple of `step`, and return that size."""
        cdef double worthwhile = max(CHUNK_NANOSECONDS, 20.0 * self.n_totals)  # merging must stay cheap
        cdef Py_ssize_t size = round_up(<Py_ssize_t>(worthwhile / item_nanoseconds) + 1, step)
        self.n_chunks = ceil_div(n_items, size)
        self.nanoseconds = n_items * item_nanoseconds
        return size

    cdef Py_ssize_t reserve(self, Py_ssize_t n_bytes) noexcept:
        """Set aside aligned scratch, and return its offset."""
        cdef Py_ssize_t offset = self.scratch_size
        self.scratch_size += round_up(n_bytes, CK_ALIGNMENT)
        return offset

    cdef object new_totals(self, Py_ssize_t n):
        """The array that `run` will add to. Keep it alive until then."""
        cdef cnp.npy_intp size = n
        cdef cnp.ndarray totals = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)
        self.n_totals, self.totals = n, <double*>cnp.PyArray_DATA(totals)
        return totals

    cdef int run(self) except -1:
        cdef Py_ssize_t n_threads = min(self.n_chunks, <Py_ssize_t>(self.nanoseconds / NANOSECONDS_PER_THREAD))
        if self.is_serial:
            n_threads = 1
        cdef char* memory = <char*>malloc(self.scratch_size + CK_ALIGNMENT)
        if memory == NULL:
            raise MemoryError()
        try:
            if self.n_chunks == 1 and self.nanoseconds < NANOSECONDS_TO_KEEP_GIL:
                self.work(0, aligned(memory), self.totals)
            elif self.n_chunks > 0:
                Crew(self, min(n_threads, get_num_threads()) if n_threads > 1 else 1).lead(aligned(memory))
        finally:
            free(memory)
        return 0


def for_each(function, Py_ssize_t n, double nanoseconds_each):
    """Call function(i) for i in range(n). It gains from threads as far as it releases the GIL."""
    cdef Calls job = Calls.__new__(Calls)
    job.function, job.n_chunks, job.nanoseconds = function, n, n * nanoseconds_each
    job.run()
    if job.error is not None:
        raise job.error


@cython.final
cdef class Calls(Job):
    cdef object function, error

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil:
        with gil:
            try:
                if self.error is None:
                    self.function(chunk)
            except BaseException as error:
                self.error = error


cdef inline char* aligned(char* memory) noexcept nogil:
    return memory + (-<size_t>memory) % CK_ALIGNMENT


# Helpers hold no reference to a crew, as that would take the GIL. They find it on a board, and its
# leader waits until no one is visiting that board before it lets the crew go.
cdef struct Board:
    atomic_llong taken, seats, visitors
    void* crew

cdef enum:
    N_BOARDS = 16  # callers beyond this many at once work alone

cdef Board[N_BOARDS] boards
cdef atomic_llong n_awake  # helpers that are at work, lingering, or about to start


def _forget_helpers():
    global n_awake
    n_awake = 0
    memset(boards, 0, sizeof(boards))


os.register_at_fork(after_in_child=_forget_helpers)


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return 1e9 * time.tv_sec + time.tv_nsec


def _serve():
    """A pool thread's task: help any crew with a free seat, until none has had one for a while."""
    cdef double idle_since
    cdef int i
    with nogil:
        idle_since = now()
        while now() - idle_since < NANOSECONDS_TO_LINGER:
            for i in range(N_BOARDS):
                if boards[i].seats > 0 and visit(&boards[i]):
                    idle_since = now()
            sched_yield()
        atomic_fetch_add(&n_awake, -1)


cdef bint visit(Board* board) noexcept nogil:
    atomic_fetch_add(&board.visitors, 1)
    cdef bint seated = atomic_fetch_add(&board.seats, -1) > 0
    if seated:
        (<Crew>board.crew).help()
    atomic_fetch_add(&board.visitors, -1)
    return seated


cdef Board* post(Crew crew) noexcept:
    cdef int i
    for i in range(N_BOARDS):
        if not atomic_exchange(&boards[i].taken, True):
            boards[i].crew = <void*>crew
            boards[i].seats = crew.n_threads - 1
            return &boards[i]
    return NULL


cdef void close(Board* board) noexcept nogil:
    if board != NULL:
        board.seats = 0
        while board.visitors:
            sched_yield()
        board.taken = False


cdef int wake_helpers(Py_ssize_t wanted) except -1:
    while n_awake < wanted:
        atomic_fetch_add(&n_awake, 1)
        if not enlist(_serve):
            atomic_fetch_add(&n_awake, -1)
            break
    return 0


@cython.final
cdef class Crew:
    """The threads of one run. Each claims the next chunk, so a late one only finds less to do.

    A chunk's sums wait in a ring of `window` slots until all earlier ones have been added.
    """

    cdef Job job
    cdef Py_ssize_t n_threads, window, slot_size
    cdef char* memory
    cdef double* slots
    cdef atomic_llong* filled  # per slot, one more than the chunk whose sums are ready there
    cdef atomic_llong next_chunk, n_merged, merging, cancelled

    def __cinit__(self, Job job, Py_ssize_t n_threads):
        self.job, self.n_threads = job, n_threads
        if job.n_totals == 0:
            return
        self.slot_size = round_up(job.n_totals, CK_ALIGNMENT // sizeof(double))  # no cache line is shared
        cdef Py_ssize_t affordable = WINDOW_BYTES // (self.slot_size * sizeof(double))
        self.window = 1 if n_threads == 1 else max(n_threads, min(SLOTS_PER_THREAD * n_threads, affordable))
        self.memory = <char*>malloc(self.window * self.slot_size * sizeof(double) + CK_ALIGNMENT)
        self.slots = <double*>aligned(self.memory)
        self.filled = <atomic_llong*>calloc(self.window, sizeof(atomic_llong))
        if self.memory == NULL or self.filled == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.memory)
        free(<void*>self.filled)

    cdef int lead(self, char* scratch) except -1:
        cdef double between_checks = NANOSECONDS_PER_SIGNAL_CHECK * self.job.n_chunks / (self.job.nanoseconds + 1)
        cdef Py_ssize_t batch = <Py_ssize_t>between_checks + 1
        cdef bint more = True
        cdef Board* board = post(self) if self.n_threads > 1 else NULL
        try:
            while more:
                wake_helpers(self.n_threads - 1)  # each time, as one may have been just leaving
                with nogil:
                    more = self.take_chunks(scratch, batch)
                    if not more:
                        close(board)
                        board = NULL
                        self.merge()
                PyErr_CheckSignals()
        finally:
            self.cancelled = True
            if board != NULL:
                with nogil:
                    close(board)
        return 0

    cdef void help(self) noexcept nogil:
        cdef char* memory = <char*>malloc(self.job.scratch_size + CK_ALIGNMENT)
        if memory != NULL:
            self.take_chunks(aligned(memory), self.job.n_chunks)
        free(memory)

    cdef bint take_chunks(self, char* scratch, Py_ssize_t most) noexcept nogil:
        """Returns whether chunks may remain."""
        cdef Py_ssize_t chunk
        cdef double* sums
        for _ in range(most):
            chunk = atomic_fetch_add(&self.next_chunk, 1)
            if chunk >= self.job.n_chunks or self.cancelled != 0:  # a bare atomic here makes C that Clang rejects
                return False
            if self.window == 0:
                self.job.work(chunk, scratch, NULL)
                continue
            while chunk >= self.n_merged + self.window:
                if self.cancelled:
                    return False
                sched_yield()
                self.merge()
            sums = self.slots + chunk % self.window * self.slot_size
            memset(sums, 0, self.job.n_totals * sizeof(double))
            self.job.work(chunk, scratch, sums)
            self.filled[chunk % self.window] = chunk + 1
            self.merge()
        return True

    cdef void merge(self) noexcept nogil:
        """Add the sums that are next in line, unless another thread is at it."""
        if self.window == 0 or atomic_exchange(&self.merging, True):
            return
        while self.filled[self.n_merged % self.window] == self.n_merged + 1:
            self.job.combine(self.slots + self.n_merged % self.window * self.slot_size)
            atomic_fetch_add(&self.n_merged, 1)
        self.merging = False
