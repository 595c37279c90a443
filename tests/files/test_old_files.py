"""A saved file opens in every later release."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tampering import members_of, pack
from zoo import VALUES, plain, scores

import probkern
from probkern._files._kinds import KINDS
from probkern._files._values import TAGS

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("format*/*.probkern"))
NO_MODELS = {"GLM", "BayesianGaussianMixture", "Trace", "Posterior", "ImpossibleEvidenceError"}


@pytest.mark.parametrize("path", [path for path in FILES if path.stem != "values"], ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_old_file_scores_as_it_did(path):
    model, metadata = probkern.load(path, return_metadata=True)
    if metadata["scores"] is None:
        with pytest.raises(ValueError, match=r"not fitted|no CPT"):
            scores(model)
    else:
        assert_allclose(scores(model), np.array(metadata["scores"], float), 1e-10, 1e-12, strict=True)


def test_an_old_file_has_every_type_of_value():
    path = HERE / "format1/values.probkern"
    assert plain(probkern.load(path).means_init) == plain(VALUES)
    assert all(f'{{"{tag}": '.encode() in members_of(path)["model.json"] for tag in TAGS)


def test_every_kind_has_an_old_file():
    assert {json.loads(members_of(path)["model.json"])["content"]["model"]["kind"] for path in FILES} == set(KINDS)


def test_every_public_model_has_a_kind():
    areas = [getattr(probkern, area) for area in set(probkern._AREAS.split()) - {"exceptions"}]
    public = {name: getattr(area, name) for area in areas for name in area.__all__}
    models = {name for name, each in public.items() if isinstance(each, type) or hasattr(each, "rvs")}
    assert models - NO_MODELS == set(KINDS)


def test_a_file_written_from_the_docs_alone_loads(tmp_path):
    fields = {"n_clusters": 2, "cluster_centers_": {"array": "centres.npy"}}
    content = {"model": {"kind": "KMeans", "fields": fields}}
    document = {"format": "probkern model", "version": 1, "metadata": None, "content": content}
    (path := tmp_path / "model.probkern").write_bytes(pack(document, {"centres.npy": np.array([[0.0], [10.0]])}))
    assert probkern.load(path).transform([[3]]).tolist() == [[3, 7]]
