import numpy as np
import pytest
from scipy import stats

from opal_keras.evaluation import estimates, neighbours


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_share_has_wilsons_interval(hits):
    found = estimates.share(np.arange(20) < hits)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, 20).proportion_ci(method="wilson"), abs=1e-4)


def test_a_perfect_auc_is_still_uncertain():
    assert estimates.area_under_curve(np.ones(20)).low < estimates.area_under_curve(np.ones(300)).low < 1


def test_a_ratio_over_zero_is_no_figure():
    assert estimates.ratio_of_medians(np.ones(20), np.zeros(20)) is None


@pytest.mark.parametrize("count", [20, 100])
def test_intervals_hold_the_known_values(count):
    random, held = np.random.default_rng(0), []
    for _ in range(150):
        real, generated = random.normal(size=(2, count, 6))
        between, across = (np.linalg.norm(side[:, None] - real, axis=-1) for side in (real, generated))
        np.fill_diagonal(between, np.inf)
        balls = neighbours.neighbourhoods(between, across)
        views = balls["density_by_real"], balls["density_by_sample"]
        known = {
            estimates.mean(*views, dependence=neighbours.DENSITY_DEPENDENCE): 1,
            # A ball is empty when the five nearest of all the other objects are real.
            estimates.share(balls["covered"], neighbours.COVERAGE_DEPENDENCE): 1
            - np.prod([(count - i) / (2 * count - i) for i in range(1, 6)]),
            estimates.ratio_of_medians(2 * np.exp(generated[:, 0]), np.exp(real[:, 0])): 2,
            estimates.area_under_curve((generated[:, :1] + 1 > real[:, 0]).mean(axis=1)): stats.norm.cdf(0.5**0.5),
        }
        held.append([estimate.low <= value <= estimate.high for estimate, value in known.items()])
    assert np.mean(held, axis=0).min() >= 0.9
