"""Figures with 95% intervals that hold from twenty objects up."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

_Z = 1.96
_RESAMPLES = 500


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __post_init__(self) -> None:
        for name in ("value", "low", "high"):
            object.__setattr__(self, name, float(getattr(self, name)))

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def share(hits: np.ndarray, dependence: float = 1.0) -> Estimate:
    """The mean of booleans, with Wilson's interval. `dependence` multiplies the variance."""
    value, weight = hits.mean(), _Z**2 * dependence / len(hits)
    half = math.sqrt(weight * value * (1 - value) + weight**2 / 4)
    low, high = (value + weight / 2 - half) / (1 + weight), (value + weight / 2 + half) / (1 + weight)
    return Estimate(value, np.clip(low, 0, value), np.clip(high, value, 1))


def mean(*views: np.ndarray, dependence: float = 1.0) -> Estimate:
    """A mean, with Student's interval. `dependence` multiplies the variance.

    A figure that rests on two random sets has two views, its values by real object and by sample, with one mean.
    Their variances add.
    """
    value, count = views[0].mean(), len(views[0])
    half = stats.t.ppf(0.975, count - 1) * math.sqrt(dependence * sum(view.var(ddof=1) / len(view) for view in views))
    return Estimate(value, value - half, value + half)


def area_under_curve(wins: np.ndarray, dependence: float = 1.0) -> Estimate:
    """An AUC from each sample's share of wins over as many real objects, with Newcombe's score interval."""
    value, count = wins.mean(), len(wins)
    true = np.append(np.linspace(0, 1, 2001), value)
    variance = true * (1 - true) * (1 + (count - 1) * ((1 - true) / (2 - true) + true / (1 + true))) / count**2
    plausible = true[(true - value) ** 2 <= _Z**2 * dependence * variance]
    return Estimate(value, plausible.min(), plausible.max())


def ratio_of_medians(top: np.ndarray, bottom: np.ndarray) -> Estimate | None:
    """`median(top) / median(bottom)` with a bootstrap interval; `None` where the divisor may well be zero."""
    random = np.random.default_rng(0)
    tops, bottoms = (np.median(random.choice(side, (_RESAMPLES, len(side))), axis=1) for side in (top, bottom))
    if not bottoms.all():
        return None
    return Estimate(np.median(top) / np.median(bottom), *np.quantile(tops / bottoms, (0.025, 0.975)))
