"""Builds the Cython modules, and ckernels once per instruction set. CFLAGS may add to the flags."""

import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Each compiler then forms FMAs by its own default. Strict C11 would stop GCC's, and under -ffp-contract=fast, Clang
# rounds one formula differently from loop to loop.
KERNEL_FLAGS = ["-std=gnu11", "-O2", "-g0", "-fno-math-errno", "-Wall", "-Wextra"]
# Python's own flags turn this off. GCC then keeps some of the Gaussians' sums in memory on AVX2, at half the speed.
KERNEL_FLAGS += ["-fstrict-overflow"]
KERNEL_FLAGS += ["-Wno-unused-parameter"]  # families share signatures, whatever their number of shapes
ISA_FLAGS: dict[str, list[str]] = {"baseline": [], "scalar": []}
# The platform that we build for, which in a cross-build is not this machine. A universal2 build for macOS gives the
# same flags to both of its processors, so it goes without AVX.
if sysconfig.get_platform().endswith("x86_64"):
    KERNEL_FLAGS += ["-DCK_HAS_AVX"]
    ISA_FLAGS["avx2"] = ["-mavx2", "-mfma"]
    ISA_FLAGS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]

KERNEL_HEADERS = sorted(map(str, Path("ckernels").rglob("*.h")))
KERNEL_SOURCES = {"ckernels/dispatch.c": []} | {
    f"ckernels/isa/{isa}_{part}.c": flags for isa, flags in ISA_FLAGS.items() for part in ("formulas", "f32", "f64")
}
NUMPY_RANDOM = Path(numpy.__file__).parent / "random" / "lib"
KERNEL_OWNER = "probkern._core._dispatch"  # every other module reaches the kernels through this one
CYTHON_RUNTIME = "probkern._core._cython_runtime"  # memoryviews, which each module would otherwise compile for itself
CYTHON_OPTIONS = {
    "shared_utility_qualified_name": CYTHON_RUNTIME,
    "build_dir": "build/cython",
    "include_path": ["src"],
    "compiler_directives": {
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "initializedcheck": False,
        "cdivision": True,
        "auto_pickle": False,
    },
}


class BuildWithKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        # Here and not on import, so that making an sdist neither waits for Cython nor ships its output.
        in_c = cythonize(self.extensions, nthreads=self.parallel, **CYTHON_OPTIONS)
        for ext, translated in zip(self.extensions, in_c, strict=True):
            ext.sources = translated.sources
        super().run()

    def build_extensions(self) -> None:
        # Some Pythons pass on the path of their own libraries, which has no place in a wheel.
        self.compiler.linker_so = [flag for flag in self.compiler.linker_so if not flag.startswith("-Wl,-rpath,")]
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        if ext.name == KERNEL_OWNER:
            with ThreadPoolExecutor(self.parallel) as pool:
                ext.extra_objects = list(pool.map(self.compile_kernel, KERNEL_SOURCES))
        super().build_extension(ext)

    def compile_kernel(self, source: str) -> str:
        flags = KERNEL_FLAGS + KERNEL_SOURCES[source]
        return self.compiler.compile([source], output_dir=self.build_temp, extra_postargs=flags)[0]


def extension(source: Path) -> Extension:
    name = ".".join(source.relative_to("src").with_suffix("").parts)
    return Extension(
        name,
        [str(source)],
        include_dirs=["ckernels", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", "-Wall"],
        library_dirs=[str(NUMPY_RANDOM)],
        libraries=["npyrandom"] if "c_distributions" in source.read_text(encoding="utf-8") else [],
        depends=KERNEL_HEADERS if name == KERNEL_OWNER else ["ckernels/ckernels.h"],
    )


if __name__ == "__main__":  # Cython's workers may import this file
    runtime = Extension(CYTHON_RUNTIME, [], extra_compile_args=["-g0"])
    setup(
        ext_modules=[*map(extension, sorted(Path("src").rglob("*.pyx"))), runtime],
        cmdclass={"build_ext": BuildWithKernels},
    )
