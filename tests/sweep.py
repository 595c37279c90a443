"""Seeded samples of each family's whole range, and our errors there. Run it to print the table in docs/accuracy.md."""

import sys
from collections import defaultdict

import exact
import mpmath as mp
import numpy as np

from probkern import stats

METHODS = ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf")
DISCRETE = ("bernoulli", "binom", "poisson")
LEAST_NORMAL = np.finfo(float).tiny


def shape(rng):
    """Half are everyday values; the rest reach from 1e-15 to 1e15."""
    return float(10 ** (rng.uniform(-1.3, 2.5) if rng.random() < 0.5 else rng.uniform(-15, 15)))


def chance(rng):
    small = 10 ** -rng.uniform(0, rng.choice([1, 15, 300]))
    return float(1 - max(small, 1e-16) if rng.random() < 0.25 else small)


SHAPES = {
    "norm": lambda rng: (),
    "lognorm": lambda rng: (float(10 ** rng.uniform(-3, 1.2)),),
    "laplace": lambda rng: (),
    "cauchy": lambda rng: (),
    "t": lambda rng: (shape(rng),),
    "uniform": lambda rng: (),
    "expon": lambda rng: (),
    "gamma": lambda rng: (shape(rng),),
    "chi2": lambda rng: (shape(rng),),
    "invgamma": lambda rng: (shape(rng),),
    "beta": lambda rng: (shape(rng), shape(rng)),
    "poisson": lambda rng: (shape(rng),),
    "binom": lambda rng: (float(np.ceil(shape(rng))), chance(rng)),
    "bernoulli": lambda rng: (chance(rng),),
}


def errors(name, n_cases, seed=0):
    """{method: (worst relative error, the case)}

    Each case takes a quantile, from the centre out to 1e-300, and checks every method there. One in
    five moves on to any magnitude, where only the logs are in range.
    """
    rng, worst = np.random.default_rng([seed, *name.encode()]), defaultdict(lambda: (0.0, None))

    def record(method, error, *case):
        if not error <= worst[method][0]:
            worst[method] = (float(error) if error == error else np.inf, case)

    with mp.workdps(exact.DIGITS):
        for _ in range(n_cases):
            shapes = SHAPES[name](rng)
            frozen, inverse = getattr(stats, name)(*shapes), str(rng.choice(["ppf", "isf"]))
            mass = rng.uniform() if rng.random() < 0.4 else 10 ** -rng.uniform(0, rng.choice([10, 300]))
            x = float(getattr(frozen, inverse)(mass))
            low, high = frozen.support()
            if name not in DISCRETE and not (low < x < high and abs(x) > LEAST_NORMAL):
                record(inverse, 0 if lies_beyond_floats(name, shapes, x, inverse, mass) else np.inf, x, *shapes, mass)
                x, inverse = elsewhere(name, low, high, rng), None
            elif rng.random() < 0.2:
                x, inverse = elsewhere(name, low, high, rng), None
            for method, error in case_errors(name, frozen, shapes, x, inverse, mass):
                record(method, error, x, *shapes, mass)
    return worst


def lies_beyond_floats(name, shapes, x, inverse, mass):
    """Whether a quantile that came out at an end of the support is indeed past the last float before it."""
    is_high = x >= 1
    last = np.nextafter(x, 0) if abs(x) >= 1 else LEAST_NORMAL
    _, log_cdf, log_sf = getattr(exact, name)(mp.mpf(last), *map(mp.mpf, shapes))
    return is_high == (log_cdf < mp.log(mass) if inverse == "ppf" else log_sf > mp.log(mass))


def elsewhere(name, low, high, rng):
    x = 10 ** rng.uniform(-1, 1) if rng.random() < 0.3 else 10 ** (rng.uniform(-1, 1) * rng.choice([5, 150, 300]))
    if name in DISCRETE:
        return float(min(np.floor(x if x < 1e15 else np.log(x)), high))
    if high == 1:
        return float(min(x / (1 + x), 1 - 2**-53))
    return float(x * (rng.choice([-1, 1]) if low < 0 else 1))


def case_errors(name, frozen, shapes, x, inverse, mass):
    reference = lambda at: getattr(exact, name)(mp.mpf(at), *map(mp.mpf, shapes))  # noqa: E731
    log_density, log_cdf, log_sf = reference(x)
    # The inverse gamma rounds 1 / x, which no method can then undo: allow what that one rounding causes.
    shifted = reference(mp.mpf(x) * (1 + mp.mpf(2) ** -53)) if name == "invgamma" else (log_density, log_cdf, log_sf)
    density = "pmf" if name in DISCRETE else "pdf"
    for method, ours, log, moved in zip(
        ("pdf", "cdf", "sf"), (density, "cdf", "sf"), (log_density, log_cdf, log_sf), shifted, strict=True
    ):
        # A log density passes through zero, where no relative error is possible.
        least = 1 if ours == "pdf" else LEAST_NORMAL
        yield "log" + method, relative(getattr(frozen, "log" + ours)(x), log, moved, least)
        yield method, relative(getattr(frozen, ours)(x), bounded_exp(log), bounded_exp(moved), LEAST_NORMAL)
    if inverse is None:
        return
    side = 1 if inverse == "ppf" else 2
    side, target = (side, mp.log(mass)) if mass < 0.5 else (3 - side, mp.log(1 - mp.mpf(mass)))
    log_tail = (log_density, log_cdf, log_sf)[side]
    if name in DISCRETE:  # by how much the target lies outside this count's step
        before = reference(x - 1)[side] if x > 0 else (-mp.inf if side == 1 else 0)
        yield inverse, max(0, min(before, log_tail) - target, target - max(before, log_tail))
    else:  # the relative error of x or, if that is less, of the mass: a flat tail leaves x undetermined
        miss = abs(log_tail - target)
        yield inverse, miss * min(1, mp.exp(log_tail - log_density) / abs(x))


def bounded_exp(log):
    return mp.exp(max(log, -800))


def relative(ours, value, moved, least):
    if np.isinf(ours):
        return 0 if float(value) == ours else np.inf
    return max(0, abs(ours - value) - abs(moved - value)) / max(abs(value), least)


if __name__ == "__main__":
    print("| family |", " | ".join(METHODS), "|\n|" + "---|" * 9)
    for family in SHAPES:
        table = errors(family, int(sys.argv[1]))
        print(
            f"| {family} |",
            " | ".join(f"{table[method][0]:.0e}" if table[method][0] else "0" for method in METHODS),
            "|",
            flush=True,
        )
