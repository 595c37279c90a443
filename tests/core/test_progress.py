import io
import os
import pty
import re
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, suppress

import numpy as np
import pytest
import tqdm
from helpers import run_python

from probkern import bayesnet, hmm, mcmc, stats
from probkern._core import progress
from probkern.cluster import KMeans
from probkern.mixture import CategoricalMixture, GaussianMixture
from probkern.regression import HeteroscedasticRegression

X = np.random.default_rng(0).normal(size=(300, 2))
NETWORK = bayesnet.BayesianNetwork().add("a", [0, 1]).add("b", [0, 1], ["a"])
FITS = {
    "GaussianMixture": lambda: GaussianMixture([1, 2], n_init=3, rng=0).fit(X),
    "CategoricalMixture": lambda: CategoricalMixture(2, rng=0).fit(X > 0),
    "GMMHMM": lambda: hmm.GMMHMM(2, 2, n_init=2, tol=1, rng=0).fit(X),
    "KMeans": lambda: KMeans(3, n_init=3, rng=0).fit(X),
    "HeteroscedasticRegression": lambda: HeteroscedasticRegression().fit(X[:, :1], X[:, 1]),
    "BayesianNetwork": lambda: NETWORK.fit({"a": [0, 1, None], "b": [0, 1, 1]}),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written_by(work, stream=Terminal):
    with redirect_stderr(stream()) as screen:
        work()
    return screen.getvalue()


def left_on_screen(text):
    """What a terminal shows in the end, as each carriage return writes over its line."""
    lines = []
    for line in text.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return "\n".join(lines).strip()


@pytest.fixture
def bars(monkeypatch):
    """Makes all work count as long, and lists the bars that are opened."""
    opened, new = [], progress._new_tqdm
    monkeypatch.delenv("PROBKERN_PROGRESS", raising=False)
    monkeypatch.setattr(tqdm.tqdm, "monitor_interval", 0)
    monkeypatch.setattr(progress, "SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(progress, "_new_tqdm", lambda **options: opened.append(1) or new(mininterval=0, **options))
    return opened


@pytest.mark.parametrize("name", FITS)
def test_a_long_fit_shows_one_bar_and_wipes_it(name, bars):
    text = written_by(FITS[name])
    counts = [int(n) for n in re.findall(rf"{name} \|.*?iteration (\d+)", text)]
    assert len(bars) == 1 and len(counts) > 1 and counts == list(range(1, len(counts) + 1))
    assert left_on_screen(text) == ""


def test_a_sampler_names_its_stages(bars):
    text = written_by(lambda: mcmc.nuts(stats.norm(), rng=0))
    assert "warming up" in text and "sampling: 100%" in text and left_on_screen(text) == ""
    assert written_by(lambda: mcmc.nuts(stats.norm(), rng=0, progress=False)) == ""


def test_the_bar_is_full_when_the_fit_converges(bars):
    fills = re.findall(r"\|(.*?)\|", written_by(lambda: GaussianMixture(2, n_init=1, rng=0).fit(X)))
    assert fills[0].isspace() and " " not in fills[-1]


def test_logs_threads_verbose_fits_and_the_switch_get_no_bar(bars, monkeypatch):
    fit = FITS["KMeans"]
    assert written_by(fit, io.StringIO) == ""
    with ThreadPoolExecutor(1) as pool:
        assert written_by(lambda: pool.submit(fit).result()) == ""
    assert written_by(lambda: KMeans(3, verbose=1).fit(X)) == ""
    with redirect_stderr(None):
        fit()
    monkeypatch.setenv("PROBKERN_PROGRESS", "0")
    assert written_by(fit) == "" and not bars


def test_a_warning_gets_a_line_of_its_own_and_points_at_the_caller(bars):
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, category, filename, *_: print(filename, file=sys.stderr)
        text = written_by(lambda: GaussianMixture(2, max_iter=2, rng=0).fit(X))
    assert "iteration" in text and left_on_screen(text) == __file__


def test_a_quick_fit_does_not_load_tqdm():
    code = """
        import sys
        from probkern.cluster import KMeans
        sys.stderr.isatty = lambda: True
        KMeans(2).fit([[0], [1], [5]])
        print("tqdm" in sys.modules)
    """
    assert run_python(code) == "False"


ENDLESS_FIT = """
import multiprocessing, signal, numpy as np
from probkern._core import progress
from probkern.cluster import KMeans
from probkern.mixture import GaussianMixture
signal.signal(signal.SIGINT, signal.default_int_handler)
progress.SECONDS_BEFORE_BAR = 0
X = np.random.default_rng(0).normal(size=(1000, 2))
worker = multiprocessing.get_context("fork").Process(target=KMeans(3).fit, args=[X])
worker.start(), worker.join()
try:
    GaussianMixture(3, tol=0, max_iter=10**6).fit(X)
except KeyboardInterrupt:
    print("stopped", worker.exitcode)
"""


def test_on_a_real_terminal_a_worker_is_quiet_and_ctrl_c_wipes_the_bar():
    ours, theirs = pty.openpty()  # which has no size
    command, environment = [sys.executable, "-Wignore", "-c", ENDLESS_FIT], os.environ | {"PROBKERN_PROGRESS": "1"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as child:
        os.close(theirs)
        seen = b""
        while seen.count(b"iteration") < 2:
            seen += os.read(ours, 4096)
        child.send_signal(signal.SIGINT)
        with suppress(OSError):  # which is how Linux ends a terminal's output
            while more := os.read(ours, 4096):
                seen += more
    os.close(ours)
    assert b"KMeans" not in seen and left_on_screen(seen.decode()) == "stopped 0"
