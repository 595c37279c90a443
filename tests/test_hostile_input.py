"""No input may crash or hang a public call, or surface as an error from its insides.

PROBKERN_HOSTILE_TRIALS asks for a long run, of that many trials per subject on a fresh seed.
"""

import inspect
import os
import secrets
import subprocess
import sys

import hostile
import numpy as np
import pytest
from public_calls import SUBJECTS

import probkern

LONG_RUN = os.environ.get("PROBKERN_HOSTILE_TRIALS")

pytestmark = pytest.mark.filterwarnings("ignore")  # the fits and runs are too brief to converge


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_public_name_has_a_valid_call():
    modules = [probkern, *(getattr(probkern, area) for area in probkern._AREAS.split())]
    public = {name: getattr(module, name) for module in modules for name in module.__all__}
    used = [inspect.unwrap(subject.make) for subject in SUBJECTS.values()]
    used += [type(subject.example) for subject in SUBJECTS.values()]
    used += [base for kind in used if inspect.isclass(kind) for base in kind.__mro__]
    unused = [name for name, value in public.items() if value not in used]
    assert [name for name in unused if not name.endswith(("Error", "Warning"))] == []


@pytest.mark.parametrize("layout", hostile.HARMLESS_LAYOUTS)
def test_no_call_refuses_an_array_for_its_layout(layout):
    refusals = []
    for label, subject in SUBJECTS.items():
        for method in subject.methods:
            changes = {
                stage: {k: hostile.HARMLESS_LAYOUTS[layout](v) for k, v in valid.items() if isinstance(v, np.ndarray)}
                for stage, valid in hostile.places(label, method).items()
                if stage != "set"
            }
            try:
                if changes.get("call") or method == "__repr__":
                    hostile.use(subject, method, changes)
            except Exception as error:
                refusals.append(f"{label}.{method}: {error!r}")
    assert refusals == []


def test_spoilt_calls_end_in_a_result_or_a_clear_error():
    seed, n_trials = (secrets.token_hex(4), LONG_RUN) if LONG_RUN else ("0", "60")
    run = subprocess.run([sys.executable, hostile.__file__, seed, n_trials], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, ""), f"seed {seed}\n{run.stdout}{run.stderr}"


@pytest.mark.parametrize(
    ("label", "method", "changes", "message"),
    [
        ("KMeans", "fit", {"set": {"n_init": 10**9}}, "n_init must be"),
        ("GaussianMixture", "fit", {"set": {"n_init": 10**9}}, "n_init must be"),
        ("PoissonHMM", "fit", {"set": {"n_init": 10**9}}, "n_init must be"),
        ("GaussianMixture", "fit", {"set": {"n_components": 10**9}}, "needs at least"),
        ("GaussianMixture", "predict", {"set": {"precisions_cholesky_": 0.5}}, "must have shape"),
        ("GaussianHMM full", "covars_", {"set": {"means_": 2.5}}, "means_ must have shape"),
        ("CategoricalHMM", "predict", {"set": {"emissionprob_": 0.0}}, "emissionprob_ must have shape"),
        ("Covariance from eigendecomposition", "rank", {"build": {"eigendecomposition": [[1]]}}, "must be a pair"),
        ("BayesianNetwork", "query", {"call": {"evidence": 1}}, "evidence must be a dict"),
        ("BayesianNetwork", "do", {"call": {"interventions": 1}}, "interventions must be a dict"),
        ("query by likelihood_weighting", "values", {"build": {"n_samples": 10**18}}, "n_samples must be"),
        ("nuts", "draws", {"build": {"draws": np.int64(2**62)}}, "The trace would take"),
        ("nuts", "draws", {"build": {"chains": 10**9}}, "chains must be"),
        ("hmc", "draws", {"build": {"warmup": 10**18}}, "warmup must be"),
        ("gibbs", "draws", {"build": {"thin": 10**18}}, "thin must be"),
        ("Trace", "summary", {"set": {"draws": np.ones(3)}}, "draws must have shape"),
        ("Trace", "summary", {"set": {"names": ["k"]}}, "to match names"),
    ],
)
def test_a_refusal_names_what_is_wrong(label, method, changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hostile.use(SUBJECTS[label], method, changes)


def test_draws_take_a_long_double_parameter():
    expected = probkern.stats.poisson.rvs(3, size=5, rng=0) + 2
    assert probkern.stats.poisson.rvs(3, np.longdouble(2), size=5, rng=0).tolist() == expected.tolist()


def test_fits_with_an_extreme_fixed_shape_divide_by_no_zero():
    assert probkern.stats.lognorm.fit([1, 4], f0=5e-324, floc=0) == pytest.approx((0, 0, 2))
    with pytest.raises(ValueError, match="out of a float's range"):
        probkern.stats.gamma.fit([1e-300, 2e-300], f0=1e300, floc=0)
