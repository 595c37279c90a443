"""Whatever is wrong with a file, the answer is a ValueError that says so."""

import pickle
import struct
import sys
import tracemalloc
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from tampering import as_members, members_of, npy, pack, unpack, with_sums, zipped

import probkern
from probkern._files import _archive, _json

OLD = Path(__file__).with_name("format1")
SMALL = OLD / "dirichlet.probkern"


@pytest.fixture
def load(tmp_path):
    def from_bytes(data):
        (tmp_path / "model.probkern").write_bytes(data)
        return probkern.load(tmp_path / "model.probkern")

    return from_bytes


@pytest.fixture
def refused(load):
    def check(data, message):
        with pytest.raises(ValueError, match=rf"(?s)^Cannot load .*model\.probkern: .*({message})") as caught:
            load(data)
        assert len(str(caught.value)) < 1000

    return check


def edited(name, place, value):
    """That old file, with another value at a place such as "summary/dict/centre" among its model's fields."""
    document, arrays = unpack(OLD / f"{name}.probkern")
    *way, last = [int(key) if key.isdigit() else key for key in place.split("/")]
    holder = reduce(getitem, way, document["content"]["model"]["fields"])
    if value is ...:
        del holder[last]
    elif isinstance(value, np.ndarray | bytes):
        holder[last], arrays["new.npy"] = {"array": "new.npy"}, value
    else:
        holder[last] = value
    return pack(document, {member: array for member, array in arrays.items() if repr(member) in repr(document)})


# ---- The container ----


def test_a_file_cut_short_is_refused(refused):
    whole = SMALL.read_bytes()
    for length in [*range(0, len(whole), 97), *range(len(whole) - 23, len(whole))]:
        refused(whole[:length], "damaged or cut short")


def test_a_flipped_bit_is_refused_or_harmless(load):
    whole, n_refused = (OLD / "poisson.probkern").read_bytes(), 0
    for at in (places := range(0, len(whole), 3)):
        try:
            assert repr(load(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])) == "poisson(2.5)"
        except ValueError:
            n_refused += 1
    assert n_refused > 0.8 * len(places)  # the rest are the zip's dates and the like


def test_a_file_edited_with_a_zip_tool_is_refused(refused):
    members = members_of(SMALL)
    refused(zipped(members | {"0.npy": npy(np.ones(3))}), r"altered.*'0\.npy' does not match its checksum")
    refused(zipped(members | {"model.json": members["model.json"] + b" "}), r"altered.*model\.json")
    refused(zipped(members | {"note": b""}), "altered.*note")
    refused(zipped({name: data for name, data in members.items() if name != "0.npy"}), "altered")


def test_foreign_files_are_refused(refused):
    refused(pickle.dumps(probkern.stats.norm()), "not a probkern model file")
    refused(zipped({"a.npy": npy(np.ones(1))}), "not a probkern model file")
    refused(pack({"format": "other"}, {}), "not a probkern model file")


def test_a_folder_is_refused_and_an_absent_file_is_not_found(tmp_path):
    with pytest.raises(ValueError, match="not a regular file"):
        probkern.load(tmp_path)
    with pytest.raises(FileNotFoundError):
        probkern.load(tmp_path / "absent")


def test_a_newer_file_asks_for_an_upgrade_whatever_else_it_holds(refused):
    document = {"format": "probkern model", "version": 2, "written_by": "probkern 9.0"}
    refused(zipped(as_members(document, {})), r"format 2, from probkern 9\.0.*Upgrade")


def test_nothing_that_claims_to_be_huge_is_allocated(refused):
    bomb = zipped(with_sums(as_members(unpack(SMALL)[0], {"0.npy": bytes(10**7)})), zipfile.ZIP_DEFLATED)
    claim = npy(np.ones(3)).replace(b"(3,), }" + b" " * 12, b"(1000000000000,), }")
    whole = SMALL.read_bytes()
    at = whole.rindex(b"PK\1\2") + 20  # the last member's sizes in the directory
    tracemalloc.start()
    try:
        refused(bomb, "compressed")
        refused(edited("dirichlet", "alpha", claim), r"claims shape \(1000000000000,\)")
        refused(edited("dirichlet", "alpha", np.empty((2, 10**12, 0))), "no arrays of shape")
        refused(whole[:at] + struct.pack("<2I", 2**31, 2**31) + whole[at + 8 :], "overlap")
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("module", "limit"), [(_archive, "MOST_BYTES"), (_archive, "MOST_MEMBERS"), (_json, "MOST_BYTES")]
)
def test_each_limit_holds_both_ways(module, limit, monkeypatch, refused, tmp_path):
    monkeypatch.setattr(module, limit, 2)
    refused(SMALL.read_bytes(), "limit of 2")
    with pytest.raises(ValueError, match="limit of 2"):
        probkern.save(probkern.stats.dirichlet([1, 2]), tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["model.probkern"]


def test_a_long_directory_is_not_read(monkeypatch, refused):
    monkeypatch.setattr(_archive._Rationed, "most_bytes", 100)
    refused(SMALL.read_bytes(), "claims")


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"[" * 10**6, "nested deeper"), (b'["\\\\",' * 200, "nested deeper"), (b"[NaN]", "finite"), (b"\xff", "JSON")],
    ids=["deep", "deep among escapes", "NaN", "not text"],
)
def test_bad_json_is_refused(text, message, refused):
    refused(pack(text, {}), message)


def test_a_spare_or_shared_array_is_refused(refused):
    document, arrays = unpack(SMALL)
    refused(pack(document, arrays | {"spare.npy": np.ones(1)}), "no part of the model")
    refused(edited("multivariate_normal", "maxpts", {"array": "0.npy"}), "used twice")


def test_a_file_cannot_name_a_module(refused):
    document, arrays = unpack(SMALL)
    document["content"]["model"]["kind"] = "this.s"
    refused(pack(document, arrays), "no kind of model 'this.s'")
    refused(edited("KMeans", "transform_output", "this"), "transform_output must be")
    assert "this" not in sys.modules


# ---- Well-formed files ----

STREAM = "random_state/Generator/dict/state/dict/state/dict"
ROOTS = "matrix/model/fields"
WRONG = [
    ("dirichlet", "alpha", np.array([None]), "no arrays of dtype"),
    ("dirichlet", "alpha", npy(np.array(["a"]))[:-4] + b"\xff" * 4, "no values of dtype"),
    ("dirichlet", "alpha", b"\x93NUMPY\x01\x00\x04\x00{[}\n", "header"),
    ("dirichlet", "alpha", -np.ones(3), "greater than 0"),
    ("dirichlet", "alpha", ..., "lacks 'alpha'"),
    ("dirichlet", "alpha", {"eval": "1"}, "no value of a model file"),
    ("dirichlet", "alpha", list(range(1000)), "must be a float64 array"),
    ("dirichlet", f"{STREAM}/pos", 10**6, "pos of a random stream"),
    ("dirichlet", f"{STREAM}/key", np.zeros(624, np.uint32), "key of a random stream"),
    ("norm", f"{STREAM}/inc", 0, "inc of a random stream"),
    ("norm", "random_state/Generator/dict/seed/SeedSequence/dict/entropy", {"float": "inf"}, "entropy must be"),
    ("categorical", "kwds/dict/loc", 10**400, "too large"),
    ("norm", "args/1", np.ones(3), "broadcast"),
    ("poisson", "args", [-1], "invalid"),
    ("poisson", "kwds", {"dict": {"rate": 1}}, "unexpected keyword"),
    ("multivariate_normal", "location", np.ones(2), "location has shape"),
    ("multivariate_normal", f"{ROOTS}/matrices", -np.eye(3), "positive semidefinite"),
    ("multivariate_normal-cholesky", f"{ROOTS}/whitener", np.eye(2), "whitener must have shape"),
    ("multivariate_normal-cholesky", f"{ROOTS}/rank", 1, "rank"),
    ("Mixture", "weights", np.ones(3), "sum to 3"),
    ("Mixture", "distributions/0", 3, "frozen distribution"),
    ("KMeans", "cluster_centers_", np.full((2, 3), np.nan), "must be finite"),
    ("KMeans", "feature_names_in_", ["a"], "1 feature names, but 3 features"),
    ("KMeans", "predict", 1, "no field 'predict'"),
    ("GaussianMixture", "covariances_", np.ones((2, 3)), "covariances_ must have shape"),
    ("GaussianMixture", "n_components", {"range": [1, 10**12, 1]}, "longer than the limit"),
    ("CategoricalMixture", "probabilities_", np.ones((2, 2)), r"probabilities_\[0\]"),
    ("LinearRegression", "summary/dict/triangle", np.eye(2), "triangle must have shape"),
    ("BayesianLinearRegression", "summary/dict/weight", 1.7e308, "weight must be"),
    ("BayesianLinearRegression", "prior_mean", {"dict": {}}, "prior_mean must hold real numbers"),
    ("LinearRegression", "uncertainty", ..., "uncertainty"),
    ("GaussianMixture", "ridge_floors", np.ones(2), "ridge_floors must have shape"),
    ("KMeans", "cluster_weights", -np.ones(2), "cluster_weights must be"),
    ("GaussianHMM", "transmat_", np.eye(3), "transmat_ must have shape"),
    ("MarkovChain", "states", [1, 1, 2], "distinct"),
    ("BayesianNetwork", "variables/1/dict/parents", ["wet"], "cycle"),
    ("BayesianNetwork", "variables/1/dict/cpt", np.ones(2), "sum to 1"),
]


@pytest.mark.parametrize(("name", "place", "value", "message"), WRONG, ids=[f"{x[0]} {x[1]}" for x in WRONG])
def test_a_wrong_field_is_refused(name, place, value, message, refused):
    refused(edited(name, place, value), message)


@pytest.mark.parametrize("loc", [2**63, 1e200])
def test_draws_beyond_int64_are_refused(loc, load):
    dist = load(edited("categorical", "kwds/dict/loc", loc))
    with pytest.raises(ValueError, match="too large for int64"):
        dist.rvs()


def test_a_huge_uncertainty_overflows_as_floats_do(load):
    model = load(edited("LinearRegression-targets", "uncertainty/dict/centre_error", 1e200))
    with np.errstate(over="ignore"):
        assert not np.isfinite(model.predict_dist([[1, 2, 3]]).std()).any()
