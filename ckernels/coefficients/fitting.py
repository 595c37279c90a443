"""Approximations in high precision, and their coefficients as C."""

import textwrap
from collections.abc import Callable, Sequence

import mpmath as mp

mp.mp.dps = 60
PRECISION = {32: 24, 64: 53}
Function = Callable[[mp.mpf], mp.mpf]


def rounded(value: mp.mpf, precision: int) -> mp.mpf:
    with mp.workprec(precision):
        return +value


def literal(value: mp.mpf, bits: int) -> str:
    mantissa, exponent = float(rounded(value, PRECISION[bits])).hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}{'f' if bits == 32 else ''}"


def constant(name: str, value: mp.mpf, bits: int = 64) -> str:
    return f"#define {name} ({literal(value, bits)})"


def array(name: str, values: Sequence[mp.mpf], bits: int = 64) -> str:
    body = textwrap.fill(", ".join(literal(value, bits) for value in values), 112)
    return f"static const real {name}[] = {{\n{textwrap.indent(body, '    ')}}};"


def shortest_fit(f: Function, low: mp.mpf, high: mp.mpf, tolerance: mp.mpf) -> list[mp.mpf]:
    """The Chebyshev interpolant of lowest degree within `tolerance` of f, constant term first."""
    for n_terms in range(1, 40):
        coefficients, error = mp.chebyfit(f, [low, high], n_terms, error=True)
        if error < tolerance:
            return coefficients[::-1]
    raise ArithmeticError("no polynomial is close enough")


def rational_fit(f: Function, place: Function, degrees: tuple[int, int]) -> tuple[list, list, mp.mpf]:
    """Numerator, denominator and largest relative error, over place(t) for t in [0, 1].

    Least squares on P - f Q at Chebyshev nodes, reweighted by the last Q, comes close to minimax.
    """
    n_top, n_bottom = degrees[0] + 1, degrees[1]
    count = 3 * (n_top + n_bottom)
    xs = [place((1 - mp.cospi(mp.mpf(i) / count)) / 2) for i in range(count + 1)]
    ys = [f(x) for x in xs]
    top, bottom = [], [1]
    for _ in range(4):
        rows, targets = [], []
        for x, y in zip(xs, ys, strict=True):
            weight = 1 / (y * horner(bottom, x))
            rows.append([weight * x**k for k in range(n_top)] + [-weight * y * x ** (k + 1) for k in range(n_bottom)])
            targets.append(weight * y)
        with mp.workdps(500):  # the normal equations square a condition number that is large already
            design = mp.matrix(rows)
            solution = list(mp.lu_solve(design.T * design, design.T * mp.matrix(targets)))
        top, bottom = solution[:n_top], [mp.mpf(1), *solution[n_top:]]
    return top, bottom, max(abs(horner(top, x) / horner(bottom, x) / y - 1) for x, y in zip(xs, ys, strict=True))


def horner(coefficients: Sequence[mp.mpf], x: mp.mpf) -> mp.mpf:
    return mp.polyval(coefficients[::-1], x)
