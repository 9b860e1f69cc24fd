"""How far a model's samples are from the validation objects. No loss enters, so no setting can tilt the scale."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from opal_keras.data import Dataset
from opal_keras.errors import OpalError
from opal_keras.evaluation import OVERALL, Reference, boxes
from opal_keras.evaluation.results import MIN_OBJECTS
from opal_keras.layout import Layout, Part
from opal_keras.models import BoxVAE, LabelMapVAE, OpalNet

GAP = "sample_gap"
_MAX_VALIDATED = 2000  # a random choice of so many keeps a trial's scoring to seconds


def sample_gap(measures: dict[str, float]) -> float:
    """The sum of what samples lack, each term 0 for real objects or better. Lower is better.

    For label maps: detection above chance, missing coverage, objects in pieces beyond the real share, and novelty
    below that of real objects, which is copying. For boxes alone: layout MMD, and missing maximum IoU. A term that
    the categories are too small for is left out.
    """
    if "one_piece" not in measures:
        return measures["layout_mmd"] + 1 - measures["maximum_iou"]
    shortfalls = (
        measures.get("detection", 0.5) - 0.5,
        1 - measures.get("coverage", 1),
        measures["real_one_piece"] - measures["one_piece"],
        1 - measures.get("novelty", 1),
    )
    return sum(max(shortfall, 0.0) for shortfall in shortfalls)


class Judge:
    """Scores any of the three models against one validation split.

    Args:
        training: The objects that the models learn from.
        validation: The objects that their samples are compared with.
        draws: Independent sets of samples, whose measures are averaged.
        masks: Whether the models draw masks where the data has them.
    """

    def __init__(self, training: Dataset, validation: Dataset, draws: int = 2, masks: bool = True) -> None:
        if len(validation) < MIN_OBJECTS:
            raise OpalError(
                f"Tuning needs at least {MIN_OBJECTS} validation objects (some 150 in all), or it would choose by "
                f"chance. Received: {len(validation)}."
            )
        chosen = np.random.default_rng(0).permutation(len(validation))[:_MAX_VALIDATED]
        self.training, self.validation, self.draws = training, validation, draws
        self._reference = Reference(validation.subset(np.sort(chosen)), training)
        as_maps, as_boxes = 0, 0
        for real in self._reference.real.values():
            if masks and real.has_masks:
                as_maps += len(real)
            elif len(real) >= boxes.MIN_OBJECTS:
                as_boxes += len(real)
        if max(as_maps, as_boxes) < MIN_OBJECTS:
            raise OpalError(
                f"Tuning needs {MIN_OBJECTS} validation objects with masks, or as many with boxes alone in categories "
                f"that have {boxes.MIN_OBJECTS} or more. Received: {as_maps} and {as_boxes}."
            )

    def measure(self, model: OpalNet | BoxVAE | LabelMapVAE) -> dict[str, float]:
        """`sample_gap`, and the measures that it is made of."""
        whole = _around(model) if isinstance(model, LabelMapVAE) else model
        draw = self._in_real_boxes if isinstance(model, LabelMapVAE) else self._generated
        found = []
        for seed in range(self.draws):
            rows = self._reference.compare(draw(whole, seed)).rows
            row = rows[OVERALL] if OVERALL in rows else next(iter(rows.values()))
            found.append({name: float(estimate.value) for name, estimate in row.measures.items()})
        measures = {name: float(np.mean([own[name] for own in found if name in own])) for name in found[0]}
        return {GAP: sample_gap(measures), **measures}

    def _generated(self, model: OpalNet | BoxVAE, seed: int) -> Iterator[Layout]:
        for name, count in self._reference.counts.items():
            yield from model.generate(name, count=count, seed=seed, intact=False)

    def _in_real_boxes(self, model: OpalNet, seed: int) -> Iterable[Layout]:
        """New masks in the boxes of training objects. Those of the validation objects would give the answer away."""
        for name, objects in self._reference.training.items():
            for number in range(self._reference.counts[name]):
                layout = objects.layouts[number % len(objects)]
                bare = replace(layout, parts=tuple(Part(part.name, part.box) for part in layout.parts))
                yield model.redraw(bare, seed=seed << 32 | number)


def _around(stage: LabelMapVAE) -> OpalNet:
    """An OpalNet that draws with this stage and nothing after it."""
    model = OpalNet(
        stage.taxonomy, replace(stage.settings, refiner_channels=0, denoiser_channels=0, adversarial_weight=0.0)
    )
    own = model.label_map_vae
    if own is None:
        raise OpalError("A LabelMapVAE is tuned on objects with masks. Received: boxes alone.")
    own.set_weights(stage.get_weights())
    return model
