"""Hamiltonian transitions. Momenta and forces are in the metric's standard coordinates, so the mass is 1."""
cimport cython
from libc.math cimport INFINITY, ceil, cos, exp, sin
from libc.string cimport memcpy
from numpy.random.c_distributions cimport random_standard_normal_fill

from probkern.mcmc._walker cimport Walker

cdef double DIVERGENCE = 1000  # of the energy
cdef double LARGEST_LOG_WEIGHT = 600  # reached only far from the typical set
cdef double LONGEST_TURN = 1.25  # radians a step: three pass the half turn at which NUTS stops

# A state is a position, its gradient, its log density, and then a momentum, a force and a standard position.
cdef enum:
    STATE = 5  # vectors


cdef class Hamiltonian(Walker):
    """Given a centre, a step follows the standard normal about it exactly, and kicks only by what the target adds.

    That is still reversible and keeps volume. On a nearly normal target, it allows long steps in any dimension.
    """

    cdef const double[::1] centre
    cdef bint turns
    cdef double energy  # at the start of the transition
    cdef Py_ssize_t n_steps
    cdef bint has_diverged

    def turn_about(self, const double[::1] centre):
        """None is for plain leapfrog steps."""
        if centre is not None and centre.shape[0] != self.dim:
            raise ValueError("Expected a centre of this chain's dimension.")
        self.centre, self.turns = centre, centre is not None
        self.longest_step = LONGEST_TURN if self.turns else 1e100
        self.step_size = min(self.step_size, self.longest_step)

    cdef inline double* vector(self, Py_ssize_t i) noexcept nogil:
        return self.vectors + i * (self.dim + 1)

    cdef inline double* momentum(self, double* state) noexcept nogil:
        return state + 2 * self.dim + 1

    cdef inline void copy(self, const double* source, double* destination, Py_ssize_t n) noexcept nogil:
        memcpy(destination, source, n * sizeof(double))

    cdef void launch(self, double* state) noexcept nogil:
        """The current point, with a fresh momentum."""
        cdef double* p = self.momentum(state)
        cdef double* z = p + 2 * self.dim
        cdef Py_ssize_t i
        self.copy(self.current, state, 2 * self.dim + 1)
        for i in range(self.dim):
            z[i] = state[i] - self.centre[i] if self.turns else 0
        if self.turns:
            self.metric.shrink(z, self.work)
        random_standard_normal_fill(self.bits, self.dim, p)
        self.metric.pull_back(state + self.dim, p + self.dim, self.work)
        self.energy, self.n_steps, self.has_diverged = self.energy_of(state), 0, False

    cdef double energy_of(self, double* state) noexcept nogil:
        cdef double* p = self.momentum(state)
        cdef double squares = 0
        cdef Py_ssize_t i
        for i in range(self.dim):
            squares += p[i] * p[i]
        return 0.5 * squares - state[2 * self.dim]

    cdef double leapfrog(self, double* state, double step) noexcept nogil:
        """Returns the energy that the trajectory has gained, which is infinite once it diverges."""
        cdef Py_ssize_t i, d = self.dim
        cdef double* p = self.momentum(state)
        cdef double* force = p + d
        cdef double* z = p + 2 * d
        cdef double* move = state + d  # until the new gradient comes
        cdef double along = sin(step) if self.turns else step, inward = cos(step) - 1 if self.turns else 0
        for i in range(d):
            p[i] += 0.5 * step * (force[i] + z[i])
            move[i] = along * p[i] + inward * z[i]
        for i in range(d if self.turns else 0):
            p[i], z[i] = p[i] + inward * p[i] - along * z[i], z[i] + move[i]
        self.metric.stretch(move, force, self.work)
        for i in range(d):
            state[i] += force[i]
        self.n_steps += 1
        state[2 * d] = self.evaluate(state, state + d, True)
        self.metric.pull_back(state + d, force, self.work)
        for i in range(d):
            p[i] += 0.5 * step * (force[i] + z[i])
        cdef double error = self.energy_of(state) - self.energy
        self.has_diverged = not error < DIVERGENCE
        return INFINITY if self.has_diverged else error

    def find_step_size(self):
        """Double or halve it, until one step's chance of acceptance crosses a half."""
        cdef double* state = self.vector(0)
        cdef double factor = 0
        for _ in range(100):
            self.launch(state)
            is_small = self.leapfrog(state, self.step_size) < 0.7
            if self.has_failed:
                raise self.alarm[0]
            if factor and is_small != (factor > 1):
                self.step_size /= 1 if is_small else factor
                return
            factor = 2 if is_small else 0.5
            self.step_size = min(self.step_size * factor, self.longest_step)
            if self.step_size == self.longest_step:
                return


@cython.final
cdef class Hmc(Hamiltonian):
    """Each path has a length between 0.3 and 1.7 times `path_length`, so that none resonates with the target."""

    stat_types = {"lp": float, "n_nan": int, "acceptance_rate": float, "step_size": float, "n_steps": int,
                  "diverging": bool, "energy": float, "energy_error": float, "accepted": bool}

    cdef public double path_length
    cdef public Py_ssize_t most_steps

    def __init__(self, *start, double path_length):
        super().__init__(*start, STATE)
        self.path_length = path_length

    cdef double transition(self, double* stats) noexcept nogil:
        cdef double* state = self.vector(0)
        cdef double length = self.path_length * (0.3 + 1.4 * self.uniform()), error = 0
        cdef double n_steps = max(1, min(ceil(length / self.step_size), <double>self.most_steps))
        self.launch(state)
        while self.n_steps < n_steps and not self.has_diverged:
            error = self.leapfrog(state, self.step_size if n_steps > 1 else min(length, self.step_size))
        cdef double acceptance = min(1, exp(-error))
        cdef bint is_accepted = self.uniform() < acceptance
        if is_accepted:
            self.copy(state, self.current, 2 * self.dim + 1)
        stats[0], stats[1], stats[2], stats[3] = acceptance, self.step_size, self.n_steps, self.has_diverged
        stats[4], stats[5], stats[6] = self.energy + (error if is_accepted else 0), error, is_accepted
        return acceptance


# Of a stretch of trajectory, in the order in which it was integrated.
cdef struct Stretch:
    double* first  # momentum
    double* last
    double* total


@cython.final
cdef class Nuts(Hamiltonian):
    """The trajectory doubles until it turns back. Its points are drawn by their density, with a bias to new halves."""

    stat_types = {"lp": float, "n_nan": int, "acceptance_rate": float, "step_size": float, "n_steps": int,
                  "diverging": bool, "energy": float, "energy_error": float, "tree_depth": int,
                  "reached_max_treedepth": bool}

    cdef public Py_ssize_t max_depth
    cdef Py_ssize_t deepest  # that there is room for
    cdef double weight, acceptances  # of the new half; of all steps
    cdef double* candidate  # from the new half
    cdef double candidate_error

    def __init__(self, *start, Py_ssize_t max_depth):
        super().__init__(*start, 2 * STATE + 2 + 3 * (max_depth + 2))
        self.max_depth = self.deepest = max_depth
        self.candidate = self.vector(2 * STATE)

    cdef inline Stretch stretch_at(self, Py_ssize_t level) noexcept nogil:
        cdef Py_ssize_t at = 2 * STATE + 2 + 3 * level
        return Stretch(self.vector(at), self.vector(at + 1), self.vector(at + 2))

    cdef double transition(self, double* stats) noexcept nogil:
        cdef Py_ssize_t d = self.dim, depth = 0, side
        cdef Stretch old = self.stretch_at(self.deepest), new = self.stretch_at(self.deepest + 1)
        cdef double* end
        cdef double weight = 1, error = 0
        cdef bint goes_on = True
        self.launch(self.vector(0))
        self.copy(self.vector(0), self.vector(STATE), 5 * d + 1)
        self.copy(self.momentum(self.vector(0)), old.total, d)
        self.acceptances = 0
        while goes_on and depth < min(self.max_depth, self.deepest):
            side = self.uniform() < 0.5
            end, old.first = self.vector(side * STATE), self.momentum(self.vector((1 - side) * STATE))
            self.copy(self.momentum(end), old.last, d)
            self.weight = 0
            goes_on = self.grow(end, self.step_size if side else -self.step_size, depth, new)
            depth += 1
            if not goes_on:
                break
            if self.uniform() * weight < self.weight:
                self.copy(self.candidate, self.current, 2 * d + 1)
                error = self.candidate_error
            weight += self.weight
            goes_on = self.join(old, Stretch(new.first, self.momentum(end), new.total))
        stats[0], stats[1] = self.acceptances / self.n_steps, self.step_size
        stats[2], stats[3] = self.n_steps, self.has_diverged
        stats[4], stats[5], stats[6], stats[7] = self.energy + error, error, depth, goes_on
        return stats[0]

    cdef bint grow(self, double* end, double step, Py_ssize_t depth, Stretch out) noexcept nogil:
        """Take 2^depth steps, and set `out.first` and `out.total`. Returns whether they neither diverge nor turn."""
        cdef Stretch second
        cdef double error, weight
        if depth > 0:
            second = self.stretch_at(depth - 1)
            if not self.grow(end, step, depth - 1, out):
                return False
            out.last, second.last = second.last, self.momentum(end)
            self.copy(second.last, out.last, self.dim)
            return self.grow(end, step, depth - 1, second) and self.join(out, second)
        error = self.leapfrog(end, step)
        weight = exp(min(-error, LARGEST_LOG_WEIGHT))
        self.weight += weight
        self.acceptances += min(1, weight)
        if weight == self.weight or self.uniform() * self.weight < weight:
            self.copy(end, self.candidate, 2 * self.dim + 1)
            self.candidate_error = error
        self.copy(self.momentum(end), out.first, self.dim)
        self.copy(out.first, out.total, self.dim)
        return not self.has_diverged

    cdef bint join(self, Stretch a, Stretch b) noexcept nogil:
        """Add b's total to a's. Returns whether there is no U-turn in the whole, nor in either half together with the
        nearest point of the other: those catch the turns that fall between the halves."""
        cdef double[6] dots = [0, 0, 0, 0, 0, 0]
        cdef double whole, early, late
        cdef Py_ssize_t i
        for i in range(self.dim):
            whole, early, late = a.total[i] + b.total[i], a.total[i] + b.first[i], a.last[i] + b.total[i]
            dots[0] += whole * a.first[i]
            dots[1] += whole * b.last[i]
            dots[2] += early * a.first[i]
            dots[3] += early * b.first[i]
            dots[4] += late * a.last[i]
            dots[5] += late * b.last[i]
            a.total[i] = whole
        return min(dots[0], dots[1], dots[2], dots[3], dots[4], dots[5]) > 0
