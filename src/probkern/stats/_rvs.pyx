"""`Family.rvs`. In Python, its arguments alone would take longer than NumPy takes for a few draws."""
from numpy.random import Generator


def rvs(self, *args, size=None, random_state=None, rng=None, out=None, dtype=None, **kwds):
    """Random draws. As in SciPy, `size` may follow the parameters by position."""
    if size is None and len(args) == len(self._parameter_names) + 1:
        args, size = args[:len(args) - 1], args[len(args) - 1]
    family, parameters = self._parse(*args, **kwds) if kwds else self._parse(*args)
    source = random_state if rng is None else rng if random_state is None else None
    if type(source) is not Generator:
        source = self._source(rng, random_state)
    draws = family._draw(parameters, size, source, out, dtype)
    return self._at(args, kwds)._refuse_to_draw() if draws is None else draws
