"""The model that users call."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from opal_keras.errors import OpalError
from opal_keras.layers import noise
from opal_keras.layers.basic import serializable
from opal_keras.layout import Layout, Selector
from opal_keras.models import loading
from opal_keras.models.engine import Arrays
from opal_keras.models.generator import MAX_COUNT, MAX_TEMPERATURE, check_number
from opal_keras.models.likelihood import Scoring
from opal_keras.models.part_lists import cannot_add
from opal_keras.models.slots import Slotted, joined
from opal_keras.models.transfer import copy_weights
from opal_keras.taxonomy import PartList, Taxonomy

MAX_STEPS = 1000
_DECODED_SLOTS = 64  # in a call: on TensorFlow, fewer take nearly as long
_ADAPTING_RATE = 4e-4  # at its first rate, a trained model learns a few hundred objects by heart in minutes


@serializable
class OpalNet(Scoring):
    """Generates and edits objects part by part: a `BoxVAE`, then a `LabelMapVAE`, then a refiner over the canvas.

    Args:
        taxonomy: Usually `dataset.taxonomy`.
        config: `"default"`, `"large"`, `"paper"`, `"tiny"`, a dict of changes to one of these, or `Settings`.

    Example:
        ```python
        model = opal.OpalNet.from_preset()
        (horse,) = model.generate("horse", parts=["head", "body", "leg=4"], seed=1)
        model.add_parts(horse, ["tail"]).image(512)
        ```
    """

    @classmethod
    def from_preset(cls) -> "OpalNet":
        """The pretrained model that ships in the package."""
        return loading.load_model()

    def adapt(self, taxonomy: Taxonomy) -> "OpalNet":
        """A model for other categories and parts that starts from this one's weights. Compile it and `fit`."""
        model = OpalNet(
            taxonomy, replace(self.settings, learning_rate=min(self.settings.learning_rate, _ADAPTING_RATE))
        )
        copy_weights(self, model)
        model.trained_on = self.trained_on
        return model

    def redraw(self, layout: Layout, seed: int = 0) -> Layout:
        """Draw masks for the layout's boxes, which stay exactly. A part that has a mask keeps its character."""
        slotted = Slotted.of(layout, self.taxonomy, seed)
        drawn = self._with_masks(layout, slotted, slotted.arrays, locked=[], kept=range(len(layout.parts)))
        masks = (slotted.part(slot, drawn).mask for slot in slotted.slots)
        parts = (
            part if mask is None else replace(part, mask=mask) for part, mask in zip(layout.parts, masks, strict=True)
        )
        return replace(layout, parts=tuple(parts))

    def add_parts(self, layout: Layout, parts: PartList, seed: int = 0, temperature: float = 0.7) -> Layout:
        """Give an object more parts. Those that it has stay exactly.

        A bare name adds one more instance, or as many as the model sees fit if there is none; `leg=4` adds up to four.
        """
        slotted = Slotted.of(layout, self.taxonomy, seed)
        category, request = slotted.category, self.padded_request(slotted.category, parts or [])
        for index in np.flatnonzero(request):
            have, most = sum(category.slots[slot] == index for slot in slotted.slots), category.capacity[index]
            if cannot_add(request[index], have, most):
                room = f"ask for {have + 1} to {most}" if have < most else "the model has no room for more"
                raise OpalError(f"This {category.name} already has {have} of {category.parts[index]!r}; {room}.")
        inputs = {name: slotted.arrays[name] for name in ("category", "present", "keys")}
        present = self.run("grow_list", {**inputs, "request": request[None]})["present"]
        drawn = self._complete(layout, slotted, present, list(range(len(layout.parts))), temperature)
        ordered = list(zip(slotted.slots, layout.parts, strict=True))
        for slot in np.flatnonzero(present - slotted.arrays["present"]).tolist():
            ordered.insert(sum(other < slot for other, _ in ordered), (slot, slotted.part(slot, drawn)))
        labels = tuple(dict.fromkeys([*layout.labels, *(part.name for _, part in ordered)]))
        return Layout(layout.category, tuple(part for _, part in ordered), labels)

    def remove_parts(self, layout: Layout, parts: Selector) -> Layout:
        """Take parts away. The others stay exactly; `redraw` heals the places where they met."""
        Slotted.of(layout, self.taxonomy)
        removed = layout.select(parts)
        if len(removed) == len(layout.parts):
            raise OpalError(f"An object needs at least one part. Received: all the parts of this {layout.category}.")
        return replace(layout, parts=tuple(part for i, part in enumerate(layout.parts) if i not in removed))

    def complete(self, layout: Layout, keep: Selector, seed: int = 0, temperature: float = 1.0) -> Layout:
        """Keep these parts exactly, and draw the object's other parts anew around them."""
        Slotted.of(layout, self.taxonomy)
        kept = layout.select(keep)
        slotted = Slotted.of(layout, self.taxonomy, seed, first=kept)
        if not kept:
            request = [f"{name}={layout.names.count(name)}" for name in dict.fromkeys(layout.names)]
            return self.generate(layout.category, request, 1, seed, temperature)[0]
        drawn = self._complete(layout, slotted, slotted.arrays["present"], kept, temperature)
        parts = (layout.parts[i] if i in kept else slotted.part(slot, drawn) for i, slot in enumerate(slotted.slots))
        return replace(layout, parts=tuple(parts))

    def vary(self, layout: Layout, strength: float = 0.3, count: int = 1, seed: int = 0) -> list[Layout]:
        """Objects with the same parts that resemble this one: closely at strength 0, not at all at 1."""
        check_number("strength", strength, 0, 1)
        check_number("count", count, 0, MAX_COUNT, whole=True)
        slotted, codes = self._encode(layout, seed)
        keys = noise.make_keys(seed, np.arange(count))
        return list(self._decode(((slotted, codes | {"keys": key[None]}) for key in keys), strength))

    def interpolate(self, a: Layout, b: Layout, steps: int = 8) -> list[Layout]:
        """`steps` objects from `a` to `b`, both included, along a line between their codes.

        A part that only one of them has comes or goes half-way.
        """
        check_number("steps", steps, 2, MAX_STEPS, whole=True)
        (first, start), (last, end) = self._encode(a), self._encode(b)
        if first.category != last.category:
            raise OpalError(f"Interpolation needs one category. Received: {a.category!r} and {b.category!r}.")
        if "mask_code" in start and self.settings.latent_per_part:
            has_a, has_b = (slotted.arrays["present"][..., None] > 0 for slotted in (first, last))
            start["mask_code"] = np.where(has_a, start["mask_code"], end["mask_code"])
            end["mask_code"] = np.where(has_b, end["mask_code"], start["mask_code"])
        shares = np.linspace(0, 1, steps, dtype="float32")[1:-1]
        codes = ({name: start[name] + share * (end[name] - start[name]) for name in start} for share in shares)
        return [a, *self._decode(zip((first if share < 0.5 else last for share in shares), codes, strict=True), 0), b]

    def _encode(self, layout: Layout, seed: int = 0) -> tuple[Slotted, Arrays]:
        slotted = Slotted.of(layout, self.taxonomy, seed)
        if not layout.has_masks:
            slotted = Slotted.of(self.redraw(layout, seed), self.taxonomy, seed)
        return slotted, self.run("encode_objects", slotted.arrays)

    def _decode(self, objects: Iterator[tuple[Slotted, Arrays]], strength: float) -> Iterator[Layout]:
        """Layouts with the parts of these objects, from the codes that come with them."""
        size, names = max(_DECODED_SLOTS // self.taxonomy.slot_count, 1), ("category", "present", "temperature", "keys")
        while chunk := list(itertools.islice(objects, size)):
            inputs = joined([{name: one.arrays[name] for name in names} | codes for one, codes in chunk], size)
            drawn = self.run("decode_objects", inputs | {"strength": np.full(size, strength, "float32")})
            for i, (one, _) in enumerate(chunk):
                yield one.layout(one.arrays["present"], {name: values[i : i + 1] for name, values in drawn.items()})

    def _complete(self, layout: Layout, slotted: Slotted, present: np.ndarray, kept: list[int], heat: float) -> Arrays:
        check_number("temperature", heat, 0, MAX_TEMPERATURE)
        arrays = slotted.arrays | {"present": present, "temperature": np.full(1, heat, "float32")}
        arrays |= self.run("complete_boxes", arrays | {"known": slotted.flags(kept)})
        return self._with_masks(layout, slotted, arrays, locked=kept, kept=kept)

    def _with_masks(
        self, layout: Layout, slotted: Slotted, arrays: Arrays, locked: Iterable[int], kept: Iterable[int]
    ) -> Arrays:
        if not slotted.category.has_masks:
            return arrays

        def with_mask(positions: Iterable[int]) -> np.ndarray:
            return slotted.flags([i for i in positions if layout.parts[i].mask is not None])

        return arrays | self.run(
            "redraw_masks", arrays | {"strength": 1 - with_mask(kept), "locked": with_mask(locked)}
        )
