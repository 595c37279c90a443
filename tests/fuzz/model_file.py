"""Fuzz the loader of model files. A ValueError is the only allowed failure, in loading or in using what loads.

    (ulimit -v 4000000; python tests/fuzz/model_file.py -max_total_time=600 -timeout=20 -max_len=128)

An input picks a saved model and some edits, after which the file gets fresh checksums.
"""

import copy
import json
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["probkern"]):
    import tampering
    import zoo

    import probkern
    import probkern._files

NUMBERS = [0, 1, -1, 2, 3, 625, 2**31, 2**63, 10**400, 0.0, 0.5, -0.5, 1e-320, 1e-200, 1e200, 1.7e308]
VALUES = [
    *NUMBERS,
    *(None, True, False, "", "auto", "full", "tied", "diag", "spherical", "marginalize", "propagate", "os", "\ud800"),
    *([], [[]], [1], [1, 2], [[1], [1, 2]], ["a"], [None], {}, {"dict": {}}, {"tuple": []}, {"set": [1]}),
    *({"float": "nan"}, {"float": "inf"}, {"float": "-inf"}, {"bytes": "ff"}, {"pairs": [[1, 2]]}),
    *({"decimal": "sNaN"}, {"decimal": "1e999999"}, {"fraction": [1, 3]}, {"date": "2020-01-01"}),
    *({"range": [0, 9999, 1]}, {"slice": [0, 1, 0]}, {"scalar": ["<f2", 1e9]}, {"scalar": ["<m8[s]", 1]}),
    *({"objects": [[1], [None]]}, {"objects": [[], ["a"]]}, {"global_stream": None}),
]
CELLS = [0, 1, -1, 0.5, 1e-320, 1e-200, 1e200, -1e308, np.nan, np.inf, -np.inf]
DTYPES = ["f2", "f4", "f8", "i1", "i8", "u8", "?", "U3", "S3", "m8[s]", "c16", "O"]
RESHAPES = [
    np.ravel,
    np.transpose,
    np.squeeze,
    lambda x: x[None],
    lambda x: x[..., None],
    lambda x: x.sum(),
    lambda x: np.atleast_1d(x)[1:],
    lambda x: np.atleast_1d(x)[..., 1:],
    lambda x: np.atleast_1d(x)[:0],
    lambda x: np.atleast_1d(x)[..., :0],
    lambda x: np.atleast_1d(x).repeat(2, axis=0),
    lambda x: np.atleast_1d(x).repeat(2, axis=-1),
]
ON_POINTS = ["predict", "predict_dist", "predict_proba", "impute", "bic", "score_sequences", "responsibilities"]
ON_NOTHING = ["sample", "rvs", "entropy", "joint", "mpe", "stationary_distributions", "get_feature_names_out"]

FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name, "model.probkern")


def saved(model):
    probkern.save(model, PATH, {"threshold": 0.5})
    return tampering.unpack(PATH)


def places(node):
    """Each (container, key) within the JSON."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def edit_document(pick, document, arrays):
    container, key = pick(list(places(document)))
    match pick(["constant", "constant", "delete", "repeat", "swap", "graft", "array", "nest"]):
        case "constant":
            container[key] = copy.deepcopy(pick(VALUES))
        case "delete":
            del container[key]
        case "repeat" if isinstance(container, list):
            container.append(copy.deepcopy(container[key]))
        case "swap":
            other, other_key = pick(list(places(document)))
            container[key], other[other_key] = copy.deepcopy((other[other_key], container[key]))
        case "graft":
            donor, donor_arrays = pick(SEEDS)
            other, other_key = pick(list(places(donor)))
            prefix = f"{len(arrays)}-"
            container[key] = json.loads(json.dumps(other[other_key]).replace('"array": "', f'"array": "{prefix}'))
            arrays |= {prefix + name: array for name, array in donor_arrays.items()}
        case "array":
            container[key] = {"array": (name := f"{len(arrays)}+.npy")}
            arrays[name] = np.full(pick([(), (0,), (1,), (2,), (3,), (2, 2), (2, 3), (3, 3), (2, 3, 3)]), pick(CELLS))
        case "nest":
            container[key] = [container[key]]


def edit_array(pick, document, arrays):
    array = arrays[name := pick(list(arrays))].copy()
    match pick(["cell", "scale", "shape", "dtype"]):
        case "cell":
            array.flat[pick(range(array.size))] = pick(CELLS)
        case "scale":
            array = array * pick(CELLS)
        case "shape":
            array = pick(RESHAPES)(array)
        case "dtype":
            array = array.astype(pick(DTYPES))
    arrays[name] = np.asarray(array)


def edit_bytes(provider, data):
    at, new = provider.ConsumeIntInRange(0, len(data)), provider.ConsumeBytes(provider.ConsumeIntInRange(0, 8))
    return data[:at] + new + data[at + (provider.ConsumeIntInRange(0, 8) if provider.ConsumeBool() else len(new)) :]


def file_from(data):
    provider = atheris.FuzzedDataProvider(data)

    def pick(options):
        return options[provider.ConsumeIntInRange(0, max(0, len(options) - 1))]

    document, arrays = copy.deepcopy(pick(SEEDS))
    last_edit = pick(["none"] * 8 + ["member", "zip"])
    for _ in range(pick([1, 1, 1, 2, 3, 6]) * (last_edit == "none")):
        with suppress(IndexError, TypeError, ValueError, OverflowError):  # the edit does not apply
            pick([edit_document, edit_array])(pick, document, arrays)
    text = json.dumps(document)
    members = tampering.as_members(text.encode(), {name: x for name, x in arrays.items() if f'"{name}"' in text})
    if last_edit == "member":
        name = pick(list(members))
        members[name] = edit_bytes(provider, members[name])
    whole = tampering.zipped(tampering.with_sums(members))
    return edit_bytes(provider, whole) if last_edit == "zip" else whole


def use(model):
    repr(model)
    is_network = isinstance(model, probkern.bayesnet.BayesianNetwork)
    with suppress(ValueError, *[MemoryError] * is_network):  # which is how a network keeps to its max_memory
        points = zoo.points_for(model)
        zoo.scores(model)
        for name in ON_POINTS + ON_NOTHING:
            if hasattr(model, name) and (type(model).__name__, name) not in NOT_OFFERED:
                with suppress(ValueError):
                    getattr(model, name)(*[points] * (name in ON_POINTS))
        if hasattr(model, "partial_fit"):
            model.partial_fit(points, zoo.Y[: len(points)])


NOT_OFFERED = {("PrecomputedHMM", "sample"), ("MarkovChain", "rvs")}  # without arguments, or at all


def test_one_input(data):
    PATH.write_bytes(file_from(data))
    try:
        model = probkern.load(PATH)
    except ValueError as error:
        assert str(error).startswith("Cannot load")
    else:
        use(model)


warnings.simplefilter("ignore")
probkern.set_num_threads(1)
SEEDS = [saved(build()) for build in zoo.MODELS.values()]
SEEDS.append(saved(probkern.mixture.GaussianMixture(means_init=zoo.VALUES)))

if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
