"""How usual each object is among the others, by its likelihood."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from opal_keras.data import Dataset
from opal_keras.errors import OpalError
from opal_keras.layout import Layout
from opal_keras.pipeline.likelihood import likelihoods

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

_PEERS = 8  # a part with fewer instances in the call is compared with all parts of its category
_MAX_FITTED = 1000  # objects: the robust slope compares all pairs
_QUARTILES = 1.349  # the distance between them, in standard deviations of a normal distribution
_LEAST_SPREAD = 0.1  # nats


@dataclass(frozen=True, order=True)
class Score:
    """How likely one object is. Scores sort, least likely first.

    Args:
        value: How usual it is among the objects of its category that were scored with it: 0 is typical and -3 is
            very unusual. It is the mean of `parts`.
        log_likelihood: Of its boxes and masks, in nats per part. It does not depend on the other objects.
        parts: The value of each of the layout's parts: the log-likelihoods of its box and of its mask, in standard
            deviations from those of the parts of that name.
        least_likely_part: The name of the part with the lowest value.
    """

    value: float
    log_likelihood: float
    parts: tuple[float, ...]
    least_likely_part: str

    def __float__(self) -> float:
        return self.value


def score(model: "Generator", layouts: Iterable[Layout], samples: int = 4, seed: int = 0) -> list[Score]:
    """How likely each object is, per part and within its category, so that having many parts is not unlikely.

    Args:
        layouts: A `Dataset` or any layouts. Score a whole collection at once: `Score.value` compares its objects.
        samples: Importance samples for each object.
        seed: Of those samples.
    """
    if isinstance(layouts, Layout):
        raise OpalError(f"score takes a list of layouts or a Dataset. Received: the single {layouts!r:.80}.")
    objects = layouts.conform(model.taxonomy) if isinstance(layouts, Dataset) else list(layouts)
    found = likelihoods(model, objects, samples, seed)
    terms = [{name: own.log_likelihood for name, own in by_vae.items()} for by_vae in found]
    return _scores([(model.taxonomy.index(layout.category), layout.names) for layout in objects], terms)


def _scores(kinds: Sequence[tuple[int, Sequence[str]]], terms: Sequence[dict[str, np.ndarray]]) -> list[Score]:
    """A mask's thousands of pixels would drown a box's four numbers, so each VAE is judged on its own scale."""
    peers: dict[tuple[str, int], list[int]] = defaultdict(list)
    for i, found in enumerate(terms):
        for vae in found:
            peers[vae, kinds[i][0]].append(i)
    values = [np.zeros(len(names)) for _, names in kinds]
    for (vae, _), members in peers.items():
        standard = _standardize([terms[i][vae] for i in members], np.concatenate([kinds[i][1] for i in members]))
        for i, own in zip(members, standard, strict=True):
            values[i] += own / len(terms[i])
    return [
        Score(float(own.mean()), float(np.mean(sum(found.values()))), tuple(own.tolist()), names[int(own.argmin())])
        for (_, names), found, own in zip(kinds, terms, values, strict=True)
    ]


def _standardize(objects: Sequence[np.ndarray], names: np.ndarray) -> list[np.ndarray]:
    """Each part's log-likelihood in standard deviations from what is usual for its name and its object's size.

    Medians and quartiles say what is usual, since the faulty objects that are being looked for hardly move them.
    """
    counts = np.array(list(map(len, objects)))
    values = np.concatenate(objects)
    if len(objects) >= _PEERS and np.ptp(counts):
        # A code costs much the same however many parts share it.
        fitted = slice(None, None, len(objects) // _MAX_FITTED + 1)
        shares, means = 1 / counts[fitted], [own.mean() for own in objects[fitted]]
        slope = stats.theilslopes(means, shares).slope if np.ptp(shares) else 0
        values = values - slope * np.repeat(1 / counts, counts)
    standard = np.empty_like(values)
    for name in np.unique(names):
        own = names == name
        low, centre, high = np.percentile(values[own] if own.sum() >= _PEERS else values, (25, 50, 75))
        standard[own] = (values[own] - centre) / max((high - low) / _QUARTILES, _LEAST_SPREAD)
    return np.split(standard, np.cumsum(counts)[:-1])
