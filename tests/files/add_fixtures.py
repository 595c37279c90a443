"""Add a file of the current format for each model that has none: `PYTHONPATH=tests python <this script>`.

The files stand for those that users have, so none is ever rewritten. Each has its model's scores as metadata.
"""

import warnings
from contextlib import suppress
from pathlib import Path

import zoo

import probkern
from probkern._files._file import VERSION

folder = Path(__file__).with_name(f"format{VERSION}")
folder.mkdir(exist_ok=True)
warnings.filterwarnings("ignore", "X does not have valid feature names")

if not (path := folder / "values.probkern").exists():
    probkern.save(probkern.mixture.GaussianMixture(means_init=zoo.VALUES), path)

for name, build in zoo.MODELS.items():
    if not (path := folder / f"{name.replace(',', '').replace(' ', '-')}.probkern").exists():
        model, scores = build(), None
        with suppress(ValueError):  # it is not ready to score
            scores = zoo.scores(model).astype(str)  # JSON has no infinity
        probkern.save(model, path, {"scores": scores})
