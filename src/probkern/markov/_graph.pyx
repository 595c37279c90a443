"""What follows from which transitions are possible, however unlikely.

These searches read the dense matrix. To make a sparse one for scipy.sparse.csgraph would take ten times as long.
"""
cimport numpy as cnp

from probkern._core._arrays cimport doubles, empty, integers, packed_mask, packed_square

cnp.import_array()


def find_classes(transitions):
    """The fields of `Classes`."""
    cdef cnp.ndarray matrix = packed_square(transitions)
    cdef Py_ssize_t i, n = len(matrix)
    cdef cnp.ndarray space = empty((6, n), cnp.NPY_INTP), is_recurrent = empty((n,), cnp.NPY_BOOL)
    cdef cnp.ndarray states = empty((n,), cnp.NPY_INTP), ends = empty((n,), cnp.NPY_INTP)
    cdef Py_ssize_t* root = integers(space)
    cdef Py_ssize_t* size = root + n
    cdef Py_ssize_t* place = size + n
    cdef Py_ssize_t* end = place + n
    cdef Py_ssize_t taken = 0
    cdef list classes = [], recurrent = []
    cdef cnp.npy_bool* is_closed = <cnp.npy_bool*>cnp.PyArray_DATA(is_recurrent)
    label_classes(doubles(matrix), n, root, is_closed, size)
    for i in range(n):
        size[i], place[i] = 0, -1
    for i in range(n):
        size[root[i]] += 1
    for i in range(n):
        if place[root[i]] < 0:
            members, end[root[i]] = states[taken:taken + size[root[i]]], len(recurrent) if is_closed[i] else -1
            classes.append(members)
            if is_closed[i]:
                recurrent.append(members)
            place[root[i]], taken = taken, taken + size[root[i]]
        integers(states)[place[root[i]]], integers(ends)[i] = i, end[root[i]]
        place[root[i]] += 1
    return classes, recurrent, is_recurrent, ends


cdef void label_classes(const double* matrix, Py_ssize_t n, Py_ssize_t* root, cnp.npy_bool* is_recurrent,
                        Py_ssize_t* space) noexcept nogil:
    """Tarjan's search, which gives the states of a class one of them as their `root`. `space` is (5, n)."""
    cdef Py_ssize_t* rank = space  # a state's place on `waiting`, or -1 before the search reaches it
    cdef Py_ssize_t* low = rank + n  # the least rank that it is known to lead to
    cdef Py_ssize_t* cursor = low + n
    cdef Py_ssize_t* path = cursor + n
    cdef Py_ssize_t* waiting = path + n
    cdef Py_ssize_t first, state, other, i, depth, n_waiting = 0, n_unseen = n
    cdef bint is_closed, oldest_leaks = False  # whether the class of the first waiting state is known to be transient
    for i in range(n):
        root[i], rank[i], cursor[i], is_recurrent[i] = -1, -1, 0, True
    for first in range(n):
        path[0], depth = first, rank[first] < 0
        while depth:
            state = path[depth - 1]
            if rank[state] < 0:
                rank[state] = low[state] = n_waiting
                waiting[n_waiting] = state
                n_waiting, n_unseen = n_waiting + 1, n_unseen - 1
            # Edges are taken from the next state on. In a dense matrix, all but the first few then tell nothing.
            while cursor[state] < n:
                oldest_leaks |= low[state] == 0 and not is_recurrent[state]
                if n_unseen == 0 and low[state] == 0 and (oldest_leaks or n_waiting == n):
                    cursor[state] = n
                    continue
                cursor[state] = next_edge(matrix + state * n, n, state, cursor[state])
                other = state + 1 + cursor[state] - (n if state + 1 + cursor[state] >= n else 0)
                if cursor[state] == n:
                    continue
                if rank[other] < 0:  # this edge is looked at again on the way back
                    path[depth] = other
                    depth += 1
                    break
                if root[other] < 0:
                    low[state] = min(low[state], low[other])
                else:
                    is_recurrent[state] = False
                cursor[state] += 1
            else:
                depth -= 1
                if low[state] == rank[state]:
                    is_closed = True
                    for i in range(rank[state], n_waiting):
                        is_closed &= is_recurrent[waiting[i]]
                    for i in range(rank[state], n_waiting):
                        root[waiting[i]], is_recurrent[waiting[i]] = state, is_closed
                    n_waiting = rank[state]
                    oldest_leaks &= n_waiting > 0


cdef inline Py_ssize_t next_edge(const double* row, Py_ssize_t n, Py_ssize_t state, Py_ssize_t offset) noexcept nogil:
    """The first offset from this one at which the row is positive, or n. They count from state + 1, and wrap."""
    cdef Py_ssize_t j
    for j in range(state + 1 + offset, n):
        if row[j] > 0:
            return j - state - 1
    for j in range(max(0, state + 1 + offset - n), state + 1):
        if row[j] > 0:
            return j + n - state - 1
    return n


cdef Py_ssize_t spread(const double* matrix, Py_ssize_t from_step, Py_ssize_t to_step, Py_ssize_t* states,
                       Py_ssize_t n_reached, Py_ssize_t n, Py_ssize_t* depths) noexcept nogil:
    """Search by breadth from the first `n_reached` of n states. Moves up those it finds, and counts them all."""
    cdef Py_ssize_t i, source, head = 0
    while head < n_reached < n:
        source = states[head]
        for i in range(n_reached, n):
            if matrix[source * from_step + states[i] * to_step] > 0:
                states[i], states[n_reached] = states[n_reached], states[i]
                if depths != NULL:
                    depths[n_reached] = depths[head] + 1
                n_reached += 1
        head += 1
    return n_reached


def period_of(transitions, members):
    """The gcd of the lengths of a class's cycles, which is also that of the edges' jumps in depth. 0 without any."""
    cdef cnp.ndarray matrix = packed_square(transitions)
    cdef cnp.ndarray ordered = cnp.PyArray_FROMANY(members, cnp.NPY_INTP, 1, 1,
                                                   cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY)
    cdef Py_ssize_t i, j, jump, period = 0, n = len(matrix), size = len(ordered)
    cdef cnp.ndarray depths = cnp.PyArray_ZEROS(1, cnp.PyArray_DIMS(ordered), cnp.NPY_INTP, 0)
    cdef Py_ssize_t* states = integers(ordered)
    spread(doubles(matrix), n, 1, states, 1, size, integers(depths))
    for i in range(size):
        for j in range(size):
            if doubles(matrix)[states[i] * n + states[j]] > 0:
                jump = integers(depths)[i] + 1 - integers(depths)[j]
                while jump:
                    period, jump = jump, period % jump
                if period == 1:
                    return 1
    return period


def can_reach(transitions, goals, stops):
    """A mask of the states with a path, perhaps of no steps, to one in the mask `goals`. No path leaves `stops`."""
    cdef cnp.ndarray matrix = packed_square(transitions)
    cdef Py_ssize_t i, n_goals = 0, n = len(matrix)
    cdef cnp.ndarray result = cnp.PyArray_NewCopy(packed_mask(goals, n), cnp.NPY_CORDER), ends = packed_mask(stops, n)
    cdef cnp.ndarray ordered = empty((n,), cnp.NPY_INTP)
    cdef cnp.npy_bool* reached = <cnp.npy_bool*>cnp.PyArray_DATA(result)
    cdef Py_ssize_t* states = integers(ordered)
    for i in range(n):
        if reached[i]:
            states[n_goals] = i
            n_goals += 1
    cdef Py_ssize_t size = n_goals
    for i in range(n):
        if not (reached[i] or (<cnp.npy_bool*>cnp.PyArray_DATA(ends))[i]):
            states[size] = i
            size += 1
    for i in range(spread(doubles(matrix), 1, n, states, n_goals, size, NULL)):
        reached[states[i]] = True
    return result
