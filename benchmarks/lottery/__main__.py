"""Draws cases, times each beside its peers, and ranks them by the ratio to the fastest."""

import argparse
import json
import secrets
import statistics
import subprocess
import sys
import time
import warnings
from importlib import import_module

import numpy as np
from harness import OURS
from report import RESULTS, all_cpus, mean, print_table, run_on

from probkern import get_num_threads
from probkern._core._dispatch import usable_isas

SECONDS = 0.04  # per contender
# All libraries are held to AVX2, not ours alone.
AVX2 = {
    "PROBKERN_ISA": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
SETTINGS = {"one thread": (1, {}), "all threads": (None, {})}
if "avx512" in usable_isas():
    SETTINGS["AVX2"] = 1, AVX2


def drawn(seed, number):
    from lottery.ticket import CALLS, Ticket

    for area in ("distributions", "estimators", "graphs", "samplers"):
        import_module(f"lottery.{area}")
    ticket = Ticket(seed, number)
    return ticket, ticket.pick(*(call for calls in CALLS.values() for call in calls))(ticket)


def seconds(function, inputs):
    """The median over batches of calls."""

    def batch(size):
        start = time.perf_counter()
        for _ in range(size):
            function(*inputs)
        return (time.perf_counter() - start) / size

    if get_num_threads() > 1:
        time.sleep(0.12)  # until the last library's threads have stopped spinning
    once = batch(1)
    size = max(1, int(3e-4 / once))
    return statistics.median(
        batch(size) for _ in range(int(np.clip(SECONDS / once / size, 1 if once > 0.1 else 3, 50)))
    )


def disagrees(result, expected, tolerance):
    result, expected = (np.asarray(each, np.float64).ravel() for each in (result, expected))
    return result.shape != expected.shape or np.isclose(result, expected, tolerance, tolerance).mean() < 0.98


def run_case(seed, number):
    """A peer that fails, or whose result is not ours, is listed but does not race."""
    ticket, (contenders, inputs, tolerance) = drawn(seed, number)
    expected, times, excused = contenders[OURS](*inputs), {}, []
    for name, function in contenders.items():
        try:
            result = function(*inputs)
        except Exception:
            if name == OURS:
                raise
            excused.append(f"{name} fails")
            continue
        if tolerance and name != OURS and disagrees(result, expected, max(tolerance, 2e-3 * ticket.is_single)):
            excused.append(f"{name} differs")
        else:
            times[name] = seconds(function, inputs)
    return {"number": number, "case": ", ".join(ticket.notes), "times": times, "excused": excused}


def report(seed, results, n_shown):
    raced = [each for each in results if len(each["times"]) > 1]
    for each in raced:
        each["peer"] = min((name for name in each["times"] if name != OURS), key=each["times"].get)
        each["ratio"] = each["times"][each["peer"]] / each["times"][OURS]
    ratios = np.array([each["ratio"] for each in raced])
    print(f"Seed {seed}: of {len(raced)} cases, {np.mean(ratios >= 2):.1%} are at 2x or better, and", end=" ")
    print(f"{np.sum(ratios < 1)} slower than the fastest peer. The geometric mean is {mean(ratios):.3g}.\n")
    worst = sorted(raced, key=lambda each: each["ratio"])[:n_shown]
    rows = [(str(e["number"]), e["ratio"], e["peer"], 1e3 * e["times"][OURS], e["setting"], e["case"]) for e in worst]
    print_table(["number", "ratio", "peer", "our ms", "setting", "case"], rows)
    for each in results:
        if each["excused"]:
            print(f"{each['number']} ({each['case']}): {', '.join(each['excused'])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of some cases, to time them again")
    parser.add_argument("--show", type=int, default=40, help="how many of the worst to list")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    numbers = options.only or range(options.cases)
    if options.here:
        warnings.simplefilter("ignore")
        return json.dump([run_case(options.seed, number) for number in numbers], sys.stdout)
    results = []
    for i, (setting, (n_cpus, environment)) in enumerate(SETTINGS.items()):
        if own := [str(number) for number in numbers if number % len(SETTINGS) == i]:
            command = [sys.executable, "-m", "lottery", "--here", f"--seed={options.seed}", "--only", *own]
            output = run_on(all_cpus()[:n_cpus], command, subprocess.PIPE, **environment).stdout
            results += [each | {"setting": setting} for each in json.loads(output)]
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"lottery-{options.seed}.json").write_text(json.dumps(results))
    report(options.seed, results, options.show)


if __name__ == "__main__":
    main()
