"""Writes the headers in this folder, or in the one named. A test checks that they are current."""

import sys
from pathlib import Path

import exp_log
import special

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for module in (exp_log, special):
        name = module.__name__
        head = [f"/* Written by {name}.py: run `make coefficients`. */", "#pragma once", "", '#include "../simd.h"']
        (folder / f"{name}.h").write_text("\n".join([*head, *module.lines(), ""]))
