"""Pictures of models and their data, drawn with matplotlib."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "matplotlib":
        raise
    raise ModuleNotFoundError(
        "probkern.plot needs matplotlib. Install it, or probkern with its extra: probkern[plot].", name=error.name
    ) from None

from probkern.plot._bic import bic
from probkern.plot._density import density
from probkern.plot._ellipses import ellipses
from probkern.plot._network import network
from probkern.plot._states import states
from probkern.plot._traces import traces

__all__ = ["bic", "density", "ellipses", "network", "states", "traces"]
