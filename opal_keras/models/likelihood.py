"""How likely an object is under a model's VAEs.

The training losses are no densities, so likelihoods use normalised distributions of their own: each box corner is
Laplace about the decoded one, each mask pixel is Bernoulli by the decoded logit, and each code is standard normal.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from opal_keras.data import Dataset
from opal_keras.errors import OpalError
from opal_keras.layers import geometry, noise
from opal_keras.layout import Layout
from opal_keras.models.distributions import load_distributions
from opal_keras.models.engine import Arrays, Tensors
from opal_keras.models.generator import Generator, check_number
from opal_keras.models.slots import Slotted, joined
from opal_keras.models.stages import Stages

CORNER_SCALE = 0.05  # of the Laplace distribution; an object is 2 long
MAX_SAMPLES = 10_000

_BATCH = 16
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


@dataclass(frozen=True)
class Weighed:
    """One object under one VAE.

    Args:
        log_likelihood: `[parts]`: the importance-weighted bound on it, shared out among the parts.
        ious: Under `"boxes"`, `"masks"` or both, `[parts]`: the IoU with what the posterior's mean decodes to.
        means: `[codes, latent]`: the posterior's mean, for the object or for each part.
    """

    log_likelihood: np.ndarray
    ious: dict[str, np.ndarray]
    means: np.ndarray


class Autoencoding(Generator):
    """A generator made of VAEs. A subclass defines `decoders`, the methods that it names, and `posteriors`.

    The graphs take objects by slot, as `Slotted` gives them, with `has_masks` and their boxes fitted to [-1, 1].
    """

    @property
    def decoders(self) -> dict[str, str]:
        """For each VAE's name, the method from objects and a `"code"` to `"boxes"`, `"masks"` (logits) or both."""
        raise NotImplementedError

    def posteriors(self, objects: Tensors) -> Tensors:
        """`NAME mean` and `NAME log_variance` for each VAE: `[B, latent]`, or `[B, S, latent]` with a code a part."""
        raise NotImplementedError

    def _fit_boxes(self, objects: Tensors) -> Tensors:
        return {"boxes": geometry.normalise(objects["boxes"], objects["present"])}

    def weigh(self, layouts: Iterable[Layout], samples: int = 32, seed: int = 0) -> Iterator[dict[str, Weighed]]:
        """Each object under each VAE that applies to it: one of masks alone does not to an object without."""
        check_number("samples", samples, 1, MAX_SAMPLES, whole=True)
        entropy = noise.make_keys(seed, np.arange(1))[0].view("uint32")
        stream = iter(layouts)
        while chunk := list(itertools.islice(stream, _BATCH)):
            slotted = [Slotted.of(layout, self.taxonomy) for layout in chunk]
            objects = joined([one.arrays for one in slotted], _BATCH)
            masked = [one.category.has_masks and layout.has_masks for one, layout in zip(slotted, chunk, strict=True)]
            objects |= self.run("_fit_boxes", objects) | {"has_masks": np.resize(masked, _BATCH).astype("float32")}
            posteriors, found = self.run("posteriors", objects), {}
            for name, method in self.decoders.items():
                mean, deviation = posteriors[f"{name} mean"], np.exp(posteriors[f"{name} log_variance"] / 2)
                # All objects share the draws, so that none depends on its place in the call.
                draws = np.random.default_rng(entropy).standard_normal((samples, 1, *mean.shape[1:]), "float32")
                decoded = (self.run(method, objects | {"code": mean + deviation * draw}) for draw in (0, *draws))
                found[name] = _weigh_batch(objects, slotted, masked, (mean, deviation, draws), decoded)
            yield from ({name: own[i] for name, own in found.items() if own[i]} for i in range(len(chunk)))

    def score(self, layouts: Iterable[Layout], samples: int = 4, seed: int = 0) -> list[Score]:
        """How likely each object is, per part and within its category, so that having many parts is not unlikely.

        Args:
            layouts: A `Dataset` or any layouts. Score a whole collection at once: `Score.value` compares its objects.
            samples: Importance samples for each object.
            seed: Of those samples.
        """
        if isinstance(layouts, Layout):
            raise OpalError(f"score takes a list of layouts or a Dataset. Received: the single {layouts!r:.80}.")
        objects = layouts.conform(self.taxonomy) if isinstance(layouts, Dataset) else list(layouts)
        terms = [
            {name: own.log_likelihood for name, own in found.items()} for found in self.weigh(objects, samples, seed)
        ]
        kinds = [(self.taxonomy.index(layout.category), layout.names) for layout in objects]
        return _scores(kinds, terms)


def _weigh_batch(
    objects: Arrays,
    slotted: Sequence[Slotted],
    masked: Sequence[bool],
    posterior: tuple[np.ndarray, np.ndarray, np.ndarray],
    decoded: Iterator[Arrays],
) -> list[Any]:
    """`decoded` starts with the mean's decoding, and then has each draw's."""
    distributions = load_distributions()
    counts = [len(one.slots) for one in slotted]
    rows = np.repeat(np.arange(len(slotted)), counts), np.concatenate([one.slots for one in slotted])
    boxes, masks = objects["boxes"][rows], objects["masks"][rows] > 127

    def log_density(outputs: Arrays) -> np.ndarray:
        total = np.zeros(len(boxes))
        if "boxes" in outputs:
            total += distributions.Laplace(outputs["boxes"][rows], CORNER_SCALE).log_prob(boxes).sum(-1)
        if "masks" in outputs:
            pixels = distributions.Bernoulli(logits=outputs["masks"][rows]).log_prob(masks)
            total += pixels.sum((1, 2), dtype=float) * np.repeat(masked, counts)
        return total

    best, ious = next(decoded), {}
    if "boxes" in best:
        ious["boxes"] = np.asarray(geometry.iou(boxes, best["boxes"][rows]))
    if "masks" in best:
        inside = best["masks"][rows] > 0
        ious["masks"] = (inside & masks).sum((1, 2)) / np.maximum((inside | masks).sum((1, 2)), 1)
    observed = np.array(list(map(log_density, decoded)))  # [samples, rows]
    mean, deviation, draws = posterior
    codes = mean + deviation * draws
    ratios = (
        distributions.Normal(0.0, 1.0).log_prob(codes) - distributions.Normal(mean, deviation).log_prob(codes)
    ).sum(-1)

    found: list[Weighed | None] = []
    for i, (one, own) in enumerate(zip(slotted, np.split(np.arange(len(boxes)), np.cumsum(counts)[:-1]), strict=True)):
        code = (i, one.slots) if mean.ndim == 3 else ([i],)
        seen = {kind: iou[own] for kind, iou in ious.items() if kind == "boxes" or masked[i]}
        found.append(Weighed(share_out(observed[:, own], ratios[:, *code]), seen, mean[code]) if seen else None)
    return found


def share_out(observed: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """`[parts]` terms that add up to the importance-weighted bound, `log mean_k p(x | z_k) p(z_k) / q(z_k | x)`.

    Args:
        observed: `[samples, parts]`: `log p(part | z_k)`.
        ratios: `log p(z_k) - log q(z_k | x)`: `[samples, parts]` if each part has its own code, else `[samples, 1]`.
    """
    if ratios.shape == observed.shape:
        return special.logsumexp(observed + ratios, axis=0) - math.log(len(observed))
    weights = observed.sum(axis=1) + ratios[:, 0]
    own = special.softmax(weights) @ observed
    # Each part bears its own error, and an equal share of the cost of the code.
    return own + (special.logsumexp(weights) - math.log(len(weights)) - own.sum()) / len(own)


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


class Scoring(Stages, Autoencoding):
    """The halves of OpalNet's two VAEs, for likelihoods. The masks' is conditional on the object's own boxes."""

    @property
    def decoders(self) -> dict[str, str]:
        return {"BoxVAE": "_decode_boxes", **({"LabelMapVAE": "_decode_masks"} if self.label_map_vae else {})}

    def posteriors(self, objects: Tensors) -> Tensors:
        graph = self._with_adjacency(objects, objects["present"])
        found = dict(zip(("BoxVAE mean", "BoxVAE log_variance"), self.box_vae.encode(graph), strict=True))
        if self.label_map_vae:
            parts, masks = self._rows_of(objects)
            for name, value in zip(("mean", "log_variance"), self.label_map_vae.encode(masks, parts), strict=True):
                found[f"LabelMapVAE {name}"] = parts.unpack(value) if self.settings.latent_per_part else value
        return found

    def _decode_boxes(self, objects: Tensors) -> Tensors:
        return {"boxes": self.box_vae.decode(objects["code"], objects)[1]}

    def _decode_masks(self, objects: Tensors) -> Tensors:
        assert self.label_map_vae
        parts = self._rows_of(objects)[0]
        code = parts.pack(objects["code"]) if self.settings.latent_per_part else objects["code"]
        return {"masks": parts.unpack(self.label_map_vae.decode(code, parts))}
