import numpy as np

from probkern._core.types import Floats

def draw_uniforms(rng: np.random.Generator, out: Floats) -> Floats: ...
