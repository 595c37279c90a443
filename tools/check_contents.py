"""Usage: check_contents.py SDIST WHEEL. Compares what they hold with what git tracks."""

import re
import subprocess
import sys
import tarfile
import zipfile

sdist, wheel = sys.argv[1:]
tracked = subprocess.check_output(["git", "ls-files"], text=True).splitlines()

with tarfile.open(sdist) as archive:
    in_sdist = {member.name.partition("/")[2] for member in archive if member.isfile()}
in_sdist = {name for name in in_sdist if not re.search(r"^PKG-INFO$|^setup\.cfg$|\.egg-info/", name)}
for_sdist = {name for name in tracked if not name.startswith(".")}

with zipfile.ZipFile(wheel) as contents:
    in_wheel = {re.sub(r"\.cpython-.*\.so$", ".so", name) for name in contents.namelist()}
in_wheel = {name for name in in_wheel if not re.search(r"/$|\.dist-info/", name)}
package = [name.removeprefix("src/") for name in tracked if name.startswith("src/")]
for_wheel = {name.replace(".pyx", ".so") for name in package if not name.endswith(".pxd")}
for_wheel.add("probkern/_core/_cython_runtime.so")

faults = []
for path, found, wanted in ((sdist, in_sdist, for_sdist), (wheel, in_wheel, for_wheel)):
    faults += [f"{path} lacks {name}" for name in sorted(wanted - found)]
    faults += [f"{path} should not hold {name}" for name in sorted(found - wanted)]
sys.exit("\n".join(faults) or None)
