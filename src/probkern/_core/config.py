"""What a bug report needs to know about this installation."""

import platform

from probkern._core._dispatch import current_isa, usable_isas
from probkern._core.threads import get_num_threads


def show_config() -> None:
    """Print the versions, the instruction set and the number of threads in use."""
    from importlib.metadata import version

    print(", ".join(f"{name} {version(name)}" for name in ("probkern", "numpy", "scipy")))
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"instruction set: {current_isa()} (of {', '.join(usable_isas())})")
    print(f"threads: {get_num_threads()}")
