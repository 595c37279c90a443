from typing import final

from numpy.random import Generator

from probkern._core.types import Array, Floats
from probkern.mcmc._gibbs_mixture import Prior
from probkern.mcmc._gibbs_plan import Plan

class Sweeper:
    alarm: list[BaseException]
    def advance(self, draws: Floats, stats: Floats) -> None: ...

@final
class NormalSweeper(Sweeper):
    def __init__(
        self, rng: Generator, thin: int, mean: Floats, scales: Floats, slopes: Floats, spreads: Floats, start: Floats
    ) -> None: ...

@final
class NetworkSweeper(Sweeper):
    def __init__(self, rng: Generator, thin: int, plan: Plan, settings: Array) -> None: ...

@final
class MixtureSweeper(Sweeper):
    def __init__(self, rng: Generator, thin: int, columns: Floats, prior: Prior, means: Floats) -> None: ...
