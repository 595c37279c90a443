"""The default start of KMeans: k-means++, and then a search that moves centres between clusters.

Lloyd's algorithm cannot carry a centre from a crowded region to a starved one. So we split the worst
clusters, let the centres settle, and remove as many of the least useful: Fritzke's "breathing".
"""

from functools import partial

import numpy as np

from probkern._core.summary import Columns
from probkern._core.types import Floats
from probkern.cluster._centres import Centres
from probkern.cluster._costs import Space
from probkern.cluster._lloyd import lloyd
from probkern.cluster._passes import survey
from probkern.cluster._seeding import kmeans_plus_plus, trial_rows

LEAST_SAMPLE, SAMPLE_PER_CLUSTER = 4096, 64
SAMPLE_PRODUCTS, LEAST_PER_CLUSTER = 30_000_000, 24  # per pass: a sample of wide rows is smaller
SETTLING = 4  # iterations after each change
CLEAR_GAIN = 0.15  # in units of one cluster's inertia; less may have come from settling alone
# Any start that leaves one of these clusters without a centre costs about a quarter of its utility, or more.
FAR_APART = 100  # so with each utility this many times the whole inertia, there is nothing to search for
MOST_BREATHS = 30


def searched_start(space: Space, columns: Columns, n_clusters: int, rng: np.random.Generator) -> Floats:
    affordable = max(LEAST_PER_CLUSTER * n_clusters, SAMPLE_PRODUCTS // (n_clusters * space.rows.n_features))
    size = min(max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * n_clusters), affordable)
    space = space._replace(rows=trial_rows(space.rows, space, columns.means, size, rng))
    best = _settle(space, kmeans_plus_plus(space, n_clusters, rng))
    weights, inertias, utilities = _survey(space, best, True)
    if utilities.min() > FAR_APART * inertias.sum():
        return best
    scales = np.ones(1) if space.scales is None else space.scales
    depth = min(n_clusters - 1, 2 + n_clusters // 16)
    for _ in range(MOST_BREATHS):
        if depth == 0 or not weights.all() or not inertias.any():
            break
        worst = (-inertias).argsort()[:depth]
        nudges = rng.normal(size=(depth, best.shape[1])) * np.sqrt(inertias[worst] / weights[worst])[:, None]
        grown = _settle(space, np.concatenate([best, best[worst] + 0.1 * nudges / np.sqrt(best.shape[1]) / scales]))
        trial = _settle(space, _without_least_useful(grown, _survey(space, grown, True)[2], scales, depth))
        trial_weights, trial_inertias, _ = _survey(space, trial)
        gain = (1 - trial_inertias.sum() / inertias.sum()) * n_clusters
        depth = depth if gain > CLEAR_GAIN else min(depth // 3, 2)
        if trial_inertias.sum() < inertias.sum():
            best, weights, inertias = trial, trial_weights, trial_inertias
    return best


def _settle(space: Space, centres: Floats) -> Floats:
    return lloyd(space, centres, SETTLING, 0).centres


def _survey(space: Space, centres: Floats, with_utilities: bool = False) -> Floats:
    return space.rows.sum(partial(survey, Centres(centres, space.scales, space.itemsize)), None, with_utilities)


def _without_least_useful(centres: Floats, utilities: Floats, scales: Floats, count: int) -> Floats:
    """Two centres in one cluster both look useless, so removing one protects its nearest neighbour."""
    removed: list[int] = []
    protected = set()
    for k in utilities.argsort().tolist():
        if len(removed) < count and k not in protected:
            removed.append(k)
            distances = (((centres - centres[k]) * scales) ** 2).sum(axis=1)
            distances[removed] = np.inf
            protected.add(int(distances.argmin()))
    return centres.take([k for k in range(len(centres)) if k not in removed], axis=0)
