"""What a user does with an installed probkern. It runs, and passes strict mypy with the types that it asserts."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import probkern
from probkern import bayesnet, hmm, mcmc, stats
from probkern.mixture import GaussianMixture

probkern.show_config()
X = np.concatenate([stats.norm(centre, 1).rvs((2000, 2), rng=centre) for centre in (0, 10)])
entropy = np.log(2 * np.pi * np.e)  # of a standard normal in two dimensions

mixture = assert_type(GaussianMixture(2, random_state=0).fit(X), GaussianMixture)
scores = assert_type(mixture.score_samples(X), NDArray[Any])
assert abs(scores.mean() + entropy + np.log(2)) < 0.1

chain = assert_type(hmm.GaussianHMM(2, random_state=0).fit(X), hmm.GaussianHMM)
assert abs(assert_type(chain.score(X), float) / len(X) + entropy) < 0.1

shape, _, scale = stats.gamma.fit(stats.gamma(3, scale=2).rvs(5000, rng=0), floc=0)
assert abs(shape - 3) < 0.2 and abs(scale - 2) < 0.2
assert np.isclose(assert_type(stats.gamma(2).loglik([1.0, 2.0]), float), np.log(2) - 3)
assert np.allclose(assert_type(stats.norm.logpdf(scores), NDArray[Any]), -(scores**2 + np.log(2 * np.pi)) / 2)
assert np.allclose(assert_type(stats.expon().logsf(-scores), NDArray[Any]), scores)

net = bayesnet.BayesianNetwork()
net.add("rain", ["no", "yes"], cpt=[0.7, 0.3])
net.add("wet", ["no", "yes"], ["rain"], [[0.9, 0.1], [0.2, 0.8]])
rows = net.rvs(20_000, rng=0)
posterior = assert_type(net.fit(rows).query(["rain"], {"wet": "yes"}), bayesnet.Posterior)
assert abs(posterior.values[1] - 0.24 / 0.31) < 0.02
assert np.isfinite(net.logpmf(rows)).all()

normal = stats.multivariate_normal([1, -1], [[1, 0.5], [0.5, 1]])
trace = assert_type(mcmc.nuts(normal, rng=0), mcmc.Trace)
assert np.allclose(trace.draws.mean(axis=(0, 1)), assert_type(normal.mean, NDArray[np.float64]), atol=0.15)

print("The main job ran from", probkern.__path__[0])
