"""The constants of vmath.h, per float type and size of table."""

from collections.abc import Iterator

import mpmath as mp
from fitting import PRECISION, array, constant, rounded, shortest_fit


def exp_coefficients(bits: int, table_bits: int) -> Iterator[str]:
    size = 2**table_bits
    reach = mp.ln2 / (2 * size) * 1.001
    tolerance = mp.ldexp(0.3, -PRECISION[bits]) / reach**2
    series = shortest_fit(lambda r: mp.hyp1f1(1, 3, r) / 2, -reach, reach, tolerance)
    yield array("EXP2_TABLE", [mp.power(2, mp.mpf(j) / size) for j in range(size)], bits)
    yield "/* (e^r - 1 - r) / r^2 */"
    yield array("EXP_SERIES", series, bits)
    # Short enough that its product with any n of exp_split is exact without an FMA.
    high = rounded(mp.ln2, PRECISION[bits] - {32: 8, 64: 11}[bits] - table_bits)
    yield constant("LN2_HIGH", high, bits)
    yield constant("LN2_LOW", mp.ln2 - high, bits)


def log_coefficients(bits: int) -> Iterator[str]:
    reach = (3 - 2 * mp.sqrt(2)) ** 2 * 1.001
    tolerance = mp.ldexp(0.5, -PRECISION[bits]) / reach
    series = shortest_fit(lambda z: 2 * mp.hyp2f1(1, 1.5, 2.5, z) / 3, 0, reach, tolerance)
    yield "/* (2 atanh(s) - 2 s) / s^3, in powers of s^2 */"
    yield array("LOG_SERIES", series, bits)


def log_table() -> Iterator[str]:
    """Entry j mod 16 serves the m near j / 20. Each inverse is nudged until its log is nearly a float."""
    inverses, logs = [0] * 16, [0] * 16
    for j in range(15, 31):
        nearby = (rounded(mp.mpf(20) / j, 53) + mp.ldexp(step, -52) for step in range(200))
        inverse = min(nearby, key=lambda c: abs(mp.log(c) - rounded(mp.log(c), 53)))
        inverses[j % 16], logs[j % 16] = inverse, -mp.log(inverse)
    reach = mp.mpf(1) / 30
    series = shortest_fit(lambda r: -mp.hyp2f1(1, 2, 3, -r) / 2, -reach, reach, mp.ldexp(0.5, -53) / reach)
    yield "\n#if REAL_BITS == 64 && TABLE_BITS == 4"
    yield array("LOG_INVERSES", inverses)
    yield array("LOG_TABLE", logs)
    yield "/* (log(1 + r) - r) / r^2 */"
    yield array("LOG1P_SERIES", series)
    yield "#endif"


def lines() -> Iterator[str]:
    for bits, table_sizes in ((32, (0, 3, 5)), (64, (0, 2, 4))):
        yield f"\n#if REAL_BITS == {bits}"
        yield constant("LOG2_E", 1 / mp.ln2, bits)
        yield constant("SQRT_HALF", mp.sqrt(0.5), bits)
        yield from log_coefficients(bits)
        for table_bits in table_sizes:
            yield f"\n#if TABLE_BITS == {table_bits}"
            yield from exp_coefficients(bits, table_bits)
            yield "#endif"
        yield "#endif"
    yield from log_table()
