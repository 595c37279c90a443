"""Fits a mixture to the colours of a photograph, and scores every pixel."""

import timeit

import numpy as np
import plain_numpy
from sklearn.datasets import load_sample_image

import probkern
from probkern.mixture import GaussianMixture


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=7))


def main():
    probkern.show_config()
    levels = load_sample_image("china.jpg").reshape(-1, 3)
    # Each level stands for an interval. Spreading the pixels over theirs makes a density meaningful.
    pixels = levels + np.random.default_rng(0).random(levels.shape)

    model = GaussianMixture(8, rng=0)
    fitting = timeit.timeit(lambda: model.fit(pixels), number=1)
    print(f"\nFitted 8 Gaussians to {len(pixels):,} pixels in {fitting:.2f} s ({model.n_iter_} iterations).")
    for k in np.argsort(-model.weights_):
        print(f"  {model.weights_[k]:6.1%} around RGB {model.means_[k].round().astype(int)}")

    baseline = plain_numpy.Mixture(model.weights_, model.means_, model.covariances_, pixels.dtype)
    scores = model.score_samples(pixels)
    np.testing.assert_allclose(scores, baseline.score_samples(pixels), rtol=1e-9)
    ours, theirs = (seconds(lambda scorer=scorer: scorer.score_samples(pixels)) for scorer in (model, baseline))
    print(f"\nscore_samples, mean log density {scores.mean():.4f}:")
    print(f"  probkern   {len(pixels) / ours:13,.0f} rows per second ({theirs / ours:.0f}x)")
    print(f"  pure NumPy {len(pixels) / theirs:13,.0f} rows per second")


if __name__ == "__main__":
    main()
