"""Real objects, prepared once, against which any number of sets of samples are compared."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from opal_keras.data import Dataset
from opal_keras.errors import OpalError
from opal_keras.evaluation import boxes, detection, neighbours
from opal_keras.evaluation.frames import distances, in_one_piece
from opal_keras.evaluation.means import mean_layouts
from opal_keras.evaluation.objects import OTHER, Objects, shows_exactly
from opal_keras.evaluation.recognition import MAX_EXAMPLES, Recognizer
from opal_keras.evaluation.results import MIN_OBJECTS, OVERALL, POOLED, Comparison, Row
from opal_keras.layout import Layout

MAX_OBJECTS = 5000  # of each category: density and coverage compare all pairs
POOL_BELOW = 30

Request = tuple[Iterable[str], Layout]
_Pairs = Mapping[str, tuple[Objects, Objects]]
_Values = dict[str, np.ndarray]


class Reference:
    """Real objects that a generator has not seen, and the ones that it learned from.

    Args:
        real: The objects to compare with. Of a category with more than 5,000, a random 5,000.
        training: The generator's training objects. Novelty and recognition need them.
        seed: Chooses the folds, and the objects where one side has more than the other.
        outlines: Compare maps by their silhouettes alone, with one detector for all categories.

    Example:
        >>> reference = Reference(validation, train)
        >>> samples = [s for name, n in reference.counts.items() for s in model.generate(name, count=n)]
        >>> print(reference.compare(samples))
    """

    def __init__(self, real: Dataset, training: Dataset | None = None, seed: int = 0, outlines: bool = False) -> None:
        self.taxonomy, self.seed, self.outlines = real.taxonomy, seed, outlines
        self.real: dict[str, Objects] = {}
        self.training: dict[str, Objects] = {}
        for category in real.taxonomy:
            if own := self._shuffled(real, category.name):
                own = own.subset(np.arange(min(len(own), MAX_OBJECTS)))
                labels = () if outlines else category.parts  # parts that are not named share one value
                self.real[category.name] = Objects(list(own), labels, own.sources)
                if training is not None and (known := self._shuffled(training, category.name)):
                    self.training[category.name] = Objects(known, labels, known.sources)
        if not self.real:
            raise OpalError("There are no real objects to compare with.")

    def _shuffled(self, data: Dataset, name: str) -> Dataset | None:
        if name not in data.taxonomy:
            return None
        own = data.table.category == data.taxonomy.index(name)
        with_masks = own & data.table.has_masks
        chosen = np.flatnonzero(with_masks if with_masks.any() else own)
        return data.subset(np.random.default_rng(self.seed).permutation(chosen)) if len(chosen) else None

    @property
    def counts(self) -> dict[str, int]:
        """How many samples of each category a comparison can use."""
        return {name: len(objects) for name, objects in self.real.items()}

    def compare(
        self, generated: Iterable[Layout], *, full: bool = False, requests: Iterable[Request] | None = None
    ) -> Comparison:
        """Compare samples of any of the categories with as many real objects.

        Args:
            generated: The samples.
            full: Also take the slower measures: recognition, and those of boxes. Boxes alone always get the latter.
            requests: For part fidelity: part names that were asked for, each with the object that came back.
                By default each sample is held to its own part list.
        """
        found: dict[str, list[Layout]] = {}
        for layout in generated:
            found.setdefault(self.taxonomy[layout.category].name, []).append(layout)
        pairs = {}
        for name, real in self.real.items():
            if name in found:
                # Another order than the real objects', so that no sample stands opposite the object it was made from.
                order = np.random.default_rng([self.seed, 1]).permutation(len(found[name]))[: len(real)]
                pairs[name] = real, Objects([found[name][i] for i in order], real.labels)
        if not pairs:
            raise OpalError(f"There are no samples of the categories that have real objects: {', '.join(self.real)}.")
        return self._compare(pairs, full, requests)

    def against_itself(self, *, full: bool = False) -> Comparison:
        """What a perfect generator would score: training objects as samples, or else half the real ones."""
        pairs = {}
        for name, real in self.real.items():
            if 2 * len(self.training.get(name, ())) >= len(real):
                pairs[name] = real, self.training[name][: len(real)]
            elif len(real) > 1:
                pairs[name] = real[::2], real[1::2]
        return self._compare(pairs, full)

    def against_means(self, *, full: bool = False) -> Comparison:
        """What mean boxes with mean masks score, with the part lists of training objects."""
        samples = []
        for name, real in self.real.items():
            examples = self.training.get(name, real)[:MAX_OBJECTS].layouts
            samples += mean_layouts(examples, [examples[i % len(examples)] for i in range(len(real))])
        return self.compare(samples, full=full)

    @cached_property
    def _recognizer(self) -> Recognizer | None:
        examples = {name: objects[:MAX_EXAMPLES] for name, objects in self.training.items()}
        maps = {name: objects.maps for name, objects in examples.items() if objects.has_masks}
        return Recognizer(maps) if len(maps) > 1 else None

    def _compare(self, pairs: _Pairs, full: bool, requests: Iterable[Request] | None = None) -> Comparison:
        values: dict[str, _Values] = {name: {} for name in pairs}
        counts = {name: min(map(len, pair)) for name, pair in pairs.items()}
        lineups, areas = {}, {}
        for name, pair in pairs.items():
            real, generated = (side if len(side) == counts[name] else side[: counts[name]] for side in pair)
            drawn = real.has_masks and generated.has_masks
            if drawn:
                lineups[name] = self._measure_maps(name, real, generated, values[name])
                areas[name] = _part_areas(real, generated)
            if drawn and full:
                values[name] |= self._recognition(name, real, generated)
            if full or not drawn:
                values[name] |= _box_values(real, generated)

        if requests is None:
            requests = ((layout.names, layout) for name in lineups for layout in pairs[name][1].layouts)
        for name, faithful in self._fidelity(requests).items():
            if name in lineups:
                values[name]["faithful"] = np.array(faithful[: counts[name]])

        small = [name for name in pairs if self.outlines or len(self.real[name]) < POOL_BELOW]
        members = {name: [name] for name in pairs}
        if len(small) > 1:
            members[POOLED] = small
        tells = {}
        for row, names in members.items():
            lined = [name for name in names if name in lineups]
            has_own_detector = row == POOLED or row not in members.get(POOLED, ())
            if has_own_detector and sum(counts[name] for name in lined) >= MIN_OBJECTS:
                verdicts, tells[row] = detection.detect([lineups[name] for name in lined], self.seed)
                for name, own in zip(lined, verdicts, strict=True):
                    values[name] |= own
        if len(pairs) > 1:
            members[OVERALL] = list(pairs)
        rows = {
            row: Row.of({name: values[name] for name in names}, sum(map(counts.__getitem__, names)), tells.get(row, ()))
            for row, names in members.items()
        }
        return Comparison(rows, areas)

    def _measure_maps(self, name: str, real: Objects, generated: Objects, values: _Values) -> detection.Lineup:
        count = len(real)
        to_real = distances(np.concatenate([real.maps, generated.maps]), real.maps)
        np.fill_diagonal(to_real, np.inf)
        values |= neighbours.neighbourhoods(to_real[:count], to_real[count:])
        values["whole"], values["real_whole"] = in_one_piece(generated.maps), in_one_piece(real.maps)
        if name in self.training and self.training[name].has_masks:
            values["to_training"] = generated.nearest(self.training[name])[1]
            values["real_to_training"] = real.nearest(self.training[name])[1]
        groups = detection.related_groups([*real.sources, *(generated.sources or range(count))], to_real)
        return detection.Lineup([*real.labels, OTHER], real.features, generated.features, groups)

    def _fidelity(self, requests: Iterable[Request]) -> dict[str, list[bool]]:
        faithful: dict[str, list[bool]] = {}
        for parts, layout in requests:
            faithful.setdefault(self.taxonomy[layout.category].name, []).append(shows_exactly(layout, parts))
        return faithful

    def _recognition(self, name: str, real: Objects, generated: Objects) -> _Values:
        if self._recognizer is None or name not in self._recognizer.categories:
            return {}
        on_real = self._recognizer.name(real.maps) == name
        # Real objects that stand in for samples may be ones that the classifier learned from.
        on_samples = on_real if generated.sources else self._recognizer.name(generated.maps) == name
        return {"recognized": on_samples, "real_recognized": on_real}


def _box_values(real: Objects, generated: Objects) -> _Values:
    if len(real) < boxes.MIN_OBJECTS:
        return {}
    sides = [list(map(boxes.Boxes.of, side[: boxes.MAX_OBJECTS].layouts)) for side in (real, generated)]
    return {"matched_iou": boxes.maximum_iou(*sides), "mmd_terms": boxes.discrepancy(*sides)}


def _part_areas(real: Objects, generated: Objects) -> dict[str, dict[str, dict[str, float]]]:
    table: dict[str, dict[str, dict[str, float]]] = {}
    for side, objects in (("real", real), ("generated", generated)):
        for label, areas in zip([*real.labels, OTHER], objects.features.areas.T, strict=True):
            if len(shown := areas[np.isfinite(areas)]):
                low, median, high = np.percentile(shown, (5, 50, 95)).tolist()
                summary = {"shown": len(shown) / len(areas), "low": low, "median": median, "high": high}
                table.setdefault(label, {})[side] = summary
    return table


def compare(
    generated: Iterable[Layout], real: Dataset, training: Dataset | None = None, *, full: bool = False, seed: int = 0
) -> Comparison:
    """Compare samples with real objects once. See `Reference`, which is quicker from the second time on."""
    return Reference(real, training, seed).compare(generated, full=full)
