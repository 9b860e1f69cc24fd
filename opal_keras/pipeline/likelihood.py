"""How likely an object is under a model's VAEs.

The training losses are no densities, so likelihoods use normalised distributions of their own: each box corner is
Laplace about the decoded one, each mask pixel is Bernoulli by the decoded logit, and each code is standard normal.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from opal_keras.layout import Layout
from opal_keras.ops import Arrays, Tensor, Tensors, geometry, noise
from opal_keras.pipeline import graphs
from opal_keras.pipeline.entries import joined, to_entries
from opal_keras.pipeline.requests import check_number

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

CORNER_SCALE = 0.05  # of the Laplace distribution; an object is 2 long
MAX_SAMPLES = 10_000

_BATCH = 16


@dataclass(frozen=True)
class Autoencoder:
    """The halves of a VAE, as functions of objects from `graphs.slotted`.

    Args:
        encode: Objects -> the posterior's mean and log variance: `[B, latent]`, or `[B, S, latent]` with a code a part.
        decode: A code and the objects -> `"boxes"`, `"masks"` (logits) or both, by slot.
    """

    encode: Callable[[Tensors], tuple[Tensor, Tensor]]
    decode: Callable[[Tensor, Tensors], Tensors]


@dataclass(frozen=True)
class Likelihood:
    """One object under one VAE.

    Args:
        log_likelihood: `[parts]`: the importance-weighted bound on it, shared out among the parts.
        ious: Under `"boxes"`, `"masks"` or both, `[parts]`: the IoU with what the posterior's mean decodes to.
        means: `[codes, latent]`: the posterior's mean, for the object or for each part.
    """

    log_likelihood: np.ndarray
    ious: dict[str, np.ndarray]
    means: np.ndarray


def _encode(model: "Generator", objects: Tensors, vae: str) -> Tensors:
    return dict(zip(("mean", "log_variance"), model.autoencoders()[vae].encode(objects), strict=True))


def _decode(model: "Generator", objects: Tensors, vae: str) -> Tensors:
    return model.autoencoders()[vae].decode(objects["code"], objects)


def likelihoods(
    model: "Generator", layouts: Iterable[Layout], samples: int = 32, seed: int = 0
) -> Iterator[dict[str, Likelihood]]:
    """Each object under each VAE that applies to it: one of masks alone does not to an object without."""
    check_number("samples", samples, 1, MAX_SAMPLES, whole=True)
    entropy = noise.make_keys(seed, np.arange(1))[0].view("uint32")
    stream = iter(layouts)
    while chunk := list(itertools.islice(stream, _BATCH)):
        objects, found = model.run(graphs.slotted, joined([to_entries(model, each) for each in chunk], _BATCH)), {}
        for vae in model.autoencoders():
            posterior = model.run(_encode, objects, vae=vae)
            mean, deviation = posterior["mean"], np.exp(posterior["log_variance"] / 2)
            # All objects share the draws, so that none depends on its place in the call.
            draws = np.random.default_rng(entropy).standard_normal((samples, 1, *mean.shape[1:]), "float32")
            codes = mean + deviation * draws
            ratios = ((draws**2 - codes**2) / 2 + np.log(deviation)).sum(-1)  # log p(z) - log q(z | x)
            decoded = (model.run(_decode, objects | {"code": code}, vae=vae) for code in (mean, *codes))
            found[vae] = list(_of_batch(objects, len(chunk), mean, ratios, decoded))
        yield from ({vae: one for vae, own in found.items() if (one := own[i])} for i in range(len(chunk)))


def _of_batch(
    objects: Arrays, count: int, mean: np.ndarray, ratios: np.ndarray, decoded: Iterator[Arrays]
) -> Iterator[Likelihood | None]:
    """The first `count` objects. `decoded` starts with the mean's decoding, and then has each draw's."""
    owner, slot = objects["present"][:count].nonzero()
    rows = owner, slot = owner, slot[np.lexsort((objects["entry"][owner, slot], owner))]
    boxes, masks = objects["boxes"][rows], objects["masks"][rows] > 127

    def log_density(outputs: Arrays) -> np.ndarray:
        total = np.zeros(len(boxes))
        if "boxes" in outputs:
            total -= (np.abs(outputs["boxes"][rows] - boxes) / CORNER_SCALE + math.log(2 * CORNER_SCALE)).sum(-1)
        if "masks" in outputs:
            pixels = special.log_expit(np.where(masks, outputs["masks"][rows], -outputs["masks"][rows]))
            total += pixels.sum((1, 2), dtype=float) * objects["has_masks"][owner]
        return total

    best, ious = next(decoded), {}
    if "boxes" in best:
        ious["boxes"] = np.asarray(geometry.iou(boxes, best["boxes"][rows]))
    if "masks" in best:
        inside = best["masks"][rows] > 0
        ious["masks"] = (inside & masks).sum((1, 2)) / np.maximum((inside | masks).sum((1, 2)), 1)
    observed = np.array(list(map(log_density, decoded)))  # [samples, rows]
    for i in range(count):
        own = owner == i
        code = (i, slot[own]) if mean.ndim == 3 else ([i],)
        seen = {kind: iou[own] for kind, iou in ious.items() if kind == "boxes" or objects["has_masks"][i]}
        yield Likelihood(share_out(observed[:, own], ratios[:, *code]), seen, mean[code]) if seen else None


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
