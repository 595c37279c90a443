"""Runs the benchmarks and prints the ratios, as Markdown. Other arguments, such as -k, go to pytest."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from harness import FLOOR, OURS

from probkern._core._dispatch import usable_isas

FOLDER = Path(__file__).resolve().parent
RESULTS = FOLDER.parent / ".benchmarks"
# glibc then reuses freed memory. Otherwise, who pays for fresh pages depends on what ran before.
REUSE_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34), "MALLOC_ARENA_MAX": "1"}


def all_cpus():
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count()))


def run_on(cpus, command, stdout, **settings):
    """One process per thread count: JAX takes its count from the CPUs that it may use."""
    environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    environment |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PROBKERN_NUM_THREADS"), str(len(cpus)))
    environment |= REUSE_MEMORY
    pin = (lambda: os.sched_setaffinity(0, cpus)) if hasattr(os, "sched_setaffinity") else None
    return subprocess.run(command, env=environment | settings, preexec_fn=pin, stdout=stdout, check=True)


def run(name, cpus, pytest_arguments, **settings):
    command = [sys.executable, "-m", "pytest", str(FOLDER), "-q", "-Wdefault", "--benchmark-quiet"]
    run_on(cpus, [*command, f"--benchmark-json={RESULTS / name}.json", *pytest_arguments], sys.stderr, **settings)


def load(name):
    """{(work, size, dtype): {contender: median seconds}}"""
    times = defaultdict(dict)
    path = RESULTS / f"{name}.json"
    for entry in json.loads(path.read_text())["benchmarks"] if path.exists() else []:
        info = entry["extra_info"]
        times[info["work"], info["size"], info["dtype"]][info["contender"]] = entry["stats"]["median"] / info["repeats"]
    return times


def ratios(times):
    """Over the fastest peer, its name, over NumPy, and over the library that we mirror."""
    peers = {name: seconds / times[OURS] for name, seconds in times.items() if name not in (OURS, FLOOR)}
    fastest = min(peers, key=peers.get, default=None)
    return peers.get(fastest), fastest, peers.get("NumPy"), peers.get("SciPy", peers.get("scikit-learn"))


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join("" if x is None else x if isinstance(x, str) else f"{x:.3g}" for x in row), "|")
    print()


def mean(values):
    known = [value for value in values if value is not None]
    return geometric_mean(known) if known else None


def report():
    one, every, avx2 = load("one"), load("all"), load("avx2")
    cases, by_work = [], defaultdict(list)
    for key, times in one.items():
        gain = times[OURS] / every[key][OURS] if key in every else None
        narrow = times[OURS] / avx2[key][OURS] if key in avx2 else None
        floor = times[OURS] / times[FLOOR] if FLOOR in times else None
        alone, threaded = ratios(times), ratios(every[key]) if key in every else (None,) * 4
        cases.append([*key, 1e3 * times[OURS], *alone, *threaded[:2], gain, narrow, floor])
        by_work[key[0]].append((alone[0], *alone[2:], threaded[0], *threaded[2:], gain, narrow))

    versus = ["fastest peer", "NumPy", "SciPy or scikit-learn"]
    print("Geometric means of peer time over ours, on one thread / on all:\n")
    summary = []
    for work, rows in by_work.items():
        columns = list(zip(*rows, strict=True))
        means = [mean(column) for column in columns]
        pairs = [" / ".join(f"{x:.3g}" for x in means[i:6:3] if x) for i in range(3)]
        summary.append([work, *pairs, min(filter(None, columns[0] + columns[3]), default=None), *means[6:]])
    print_table(["work", *versus, "worst case", "gain from threads", "AVX2 speed"], summary)
    print("Each case, on one thread unless it says all:\n")
    header = ["work", "size", "dtype", "ms", versus[0], "which", *versus[1:], "fastest peer, all", "which, all"]
    print_table([*header, "gain from threads", "AVX2 speed", f"time over {FLOOR}"], cases)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reuse", action="store_true", help="print the last run's results again")
    options, pytest_arguments = parser.parse_known_args()
    if not options.reuse:
        RESULTS.mkdir(exist_ok=True)
        cpus = all_cpus()
        run("one", cpus[:1], pytest_arguments)
        run("all", cpus, pytest_arguments)
        if "avx512" in usable_isas():
            run("avx2", cpus[:1], pytest_arguments, PROBKERN_ISA="avx2", PROBKERN_BENCH_ONLY_OURS="1")
    report()


if __name__ == "__main__":
    main()
