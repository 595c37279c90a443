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
