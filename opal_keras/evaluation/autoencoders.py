"""How well a model's VAEs encode real objects: reconstruction, active dimensions and likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from opal_keras.data import Dataset
from opal_keras.evaluation.estimates import Estimate, mean
from opal_keras.evaluation.results import MIN_OBJECTS
from opal_keras.layout import Layout

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator
    from opal_keras.pipeline.likelihood import Likelihood

MAX_OBJECTS = 200
SAMPLES = 32
ACTIVE_VARIANCE = 0.01


@dataclass(frozen=True)
class AutoencoderRow:
    """One VAE's measures.

    Args:
        count: The number of real objects.
        reconstruction_iou: Under `"boxes"`, `"masks"` or both: an object's mean IoU with its decoded parts.
        active_dimensions: Those of the code whose posterior mean has a variance above 0.01 (Burda et al., 2016).
        dimensions: All those of the code.
        log_likelihood: The importance-weighted bound, in nats per part.
    """

    count: int
    reconstruction_iou: dict[str, Estimate]
    active_dimensions: int
    dimensions: int
    log_likelihood: Estimate

    @classmethod
    def of(cls, objects: Sequence["Likelihood"]) -> "AutoencoderRow":
        """Sum up the objects that one VAE has encoded."""
        ious = {kind: [one.ious[kind].mean() for one in objects if kind in one.ious] for kind in ("boxes", "masks")}
        variances = np.concatenate([one.means for one in objects]).var(axis=0)
        return cls(
            len(objects),
            {kind: mean(np.array(values)) for kind, values in ious.items() if len(values) >= MIN_OBJECTS},
            int((variances > ACTIVE_VARIANCE).sum()),
            len(variances),
            mean(np.array([one.log_likelihood.mean() for one in objects])),
        )


def measure_autoencoders(model: "Generator", real: Sequence[Layout], seed: int = 0) -> dict[str, AutoencoderRow]:
    """The measures of each of a model's VAEs, on a random 200 of the real objects, if there are 20."""
    from opal_keras.pipeline.likelihood import likelihoods  # needs a backend, which comparing samples does not

    chosen = [real[i] for i in np.random.default_rng(seed).permutation(len(real))[:MAX_OBJECTS]]
    encoded = list(likelihoods(model, Dataset.from_layouts(chosen, taxonomy=model.taxonomy), SAMPLES, seed))
    by_name = {name: [found[name] for found in encoded if name in found] for name in model.autoencoders()}
    return {name: AutoencoderRow.of(objects) for name, objects in by_name.items() if len(objects) >= MIN_OBJECTS}


def autoencoder_table(rows: Mapping[str, AutoencoderRow]) -> list[list[str]]:
    """Headings, then the cells of each row."""
    lines = [["VAE", "n", "box IoU", "mask IoU", "active dimensions", "log-likelihood per part"]]
    for name, row in rows.items():
        ious = (f"{row.reconstruction_iou.get(kind, '-')}" for kind in ("boxes", "masks"))
        active = f"{row.active_dimensions} of {row.dimensions}"
        lines.append([name, str(row.count), *ious, active, f"{row.log_likelihood:.1f}"])
    return lines
