"""The model that users call."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from keras import ops

from opal_keras.data.readers.silhouettes import read_mask
from opal_keras.engine.steps import has_accelerator
from opal_keras.layers.basic import serializable
from opal_keras.layout import Layout, Selector
from opal_keras.models import loading
from opal_keras.models.boxes.box_vae import BoxVAE
from opal_keras.models.canvas import Earlier, canvas_stage
from opal_keras.models.generator import Generator
from opal_keras.models.masks.label_map_vae import LabelMapVAE
from opal_keras.models.settings import Config, Settings
from opal_keras.models.stage import Stage
from opal_keras.models.transfer import copy_learned
from opal_keras.ops import Arrays, Tensor, Tensors
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import missing_links
from opal_keras.pipeline import editing, latent, scores, segmenting
from opal_keras.pipeline.likelihood import Autoencoder
from opal_keras.taxonomy import PartList, Taxonomy

_ADAPTING_RATE = 1.5e-3  # half the first rate: trained weights move far enough in minutes, and keep what they know
_COSTLY_ON_CPU, _COSTLY_ON_ACCELERATOR = 4, 256  # objects in a call


@serializable
class OpalNet(Generator):
    """Generates and edits objects part by part: a `BoxVAE`, then a `LabelMapVAE`, then a stage over the whole canvas.

    Args:
        taxonomy: Usually `dataset.taxonomy`.
        config: `"default"`, `"large"`, `"fast"`, `"paper"`, `"tiny"`, a dict of changes to one of these, or `Settings`.

    Example:
        ```python
        model = opal.OpalNet.from_preset()
        (horse,) = model.generate("horse", parts=["head", "body", "leg=4"], seed=1)
        model.add_parts(horse, ["tail"]).image(512)
        ```
    """

    def __init__(self, taxonomy: Taxonomy, config: Config = "default", **kwargs: Any) -> None:
        super().__init__(taxonomy, config, **kwargs)
        self.box_vae = BoxVAE(taxonomy, self.settings, name="box_vae")
        self.label_map_vae: Any = None
        self.canvas: Any = None
        if self.draws_masks:
            self.label_map_vae = LabelMapVAE(taxonomy, self.settings, name="label_map_vae")
            self.canvas = canvas_stage(taxonomy, self.settings, Earlier(self.box_vae, self.label_map_vae))
        self.learns_attributes = self.box_vae.learns_attributes
        self.track(dict.fromkeys(name for stage in self.stages() for name in stage.term_names))

    @classmethod
    def from_preset(cls) -> "OpalNet":
        """The pretrained model that ships in the package."""
        return loading.load_model()

    def stages(self) -> list[Stage]:
        """In the order in which they draw. A taxonomy without masks has the first alone."""
        return [self.box_vae, self.label_map_vae, self.canvas] if self.draws_masks else [self.box_vae]

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        found = [stage.loss_terms(batch, step) for stage in self.stages()]
        terms = {name: value for own in found for name, value in own.items()}
        return {**terms, "loss": sum(own["loss"] for own in found)}

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        # Real objects that lack a neck mostly have a gap there. So it is drawn too, and becomes part of the body.
        if self.draws_masks and self.canvas.merges and "box_code" not in objects:
            links, rows = missing_links(self.taxonomy, objects), Rows(self.taxonomy.slot_count)
            objects = objects | {"links": links, "present": objects["present"] + ops.sum(links, axis=-1)}
        for stage in self.stages():
            objects = objects | stage.draw(objects, rows)
        return {name: objects[name] for name in ("boxes", "masks") if name in objects}

    def reconstruct(self, batch: Tensors) -> Tensors:
        masks = {"masks": self.label_map_vae(batch)["masks"]} if self.draws_masks else {}
        return {"boxes": self.box_vae(batch)["boxes"], **masks}

    def autoencoders(self) -> dict[str, Autoencoder]:
        return {type(vae).__name__: vae.autoencoder() for vae in (self.box_vae, self.label_map_vae) if vae}

    def call_shape(self) -> tuple[int, Rows]:
        if self.draws_masks and self.canvas.is_costly:
            return _COSTLY_ON_ACCELERATOR if has_accelerator() else _COSTLY_ON_CPU, Rows(self.taxonomy.slot_count)
        return super().call_shape()

    def adapt(self, taxonomy: Taxonomy, config: Config | None = None) -> "OpalNet":
        """A model for other categories and parts that starts from this one's weights. Compile it and `fit`.

        It has this one's settings at a lower learning rate, or else `config`. A dict without a `"base"` changes those.
        """
        own = replace(self.settings, learning_rate=min(self.settings.learning_rate, _ADAPTING_RATE))
        model = OpalNet(taxonomy, Settings.of({} if config is None else config, own))
        copy_learned(self, model)
        return model

    def redraw(self, layout: Layout, seed: int = 0) -> Layout:
        """Draw the masks that the layout lacks, and mend the seams that edits have opened. Every box stays exactly.

        A mask changes only by growing towards a part that has come loose, so an object without flaws stays as it is.
        """
        return editing.redraw(self, layout, seed)

    def add_parts(
        self, layout: Layout, parts: PartList, seed: int = 0, temperature: float = editing.ADDING_TEMPERATURE
    ) -> Layout:
        """Give an object more parts. Those that it has stay exactly.

        A bare name adds one more instance, or as many as the model sees fit if there is none; `leg=4` adds up to four.
        """
        return editing.add_parts(self, layout, parts, seed, temperature)

    def remove_parts(self, layout: Layout, parts: Selector) -> Layout:
        """Take parts away. The others stay exactly."""
        return editing.remove_parts(self, layout, parts)

    def complete(self, layout: Layout, keep: Selector, seed: int = 0, temperature: float = 1.0) -> Layout:
        """Keep these parts and the locked ones exactly, and draw the object's other parts anew around them."""
        return editing.complete(self, layout, keep, seed, temperature)

    def vary(self, layout: Layout, strength: float = 0.3, count: int = 1, seed: int = 0) -> list[Layout]:
        """Objects with the same parts that resemble this one: closely at strength 0, not at all at 1.

        Locked parts stay exactly.
        """
        return latent.vary(self, layout, strength, count, seed)

    def interpolate(self, a: Layout, b: Layout, steps: int = 8) -> list[Layout]:
        """`steps` objects from `a` to `b`, both included, along a line between their codes.

        A part that only one of them has comes or goes half-way.
        """
        return latent.interpolate(self, a, b, steps)

    def segment(self, mask: Any, category: str, count: int | None = None, seed: int = 0) -> Any:
        """The likeliest parts of a silhouette, as a layout whose `label_map()` has the mask's size and exact outline.

        Args:
            mask: `[height, width]` with 0 for the background, a Pillow image, or the path of a PNG.
            count: Return a list of so many layouts: that one, and then alternatives that are drawn by the `seed`.
        """
        layouts = segmenting.segment(self, [read_mask(mask)], category, 1 if count is None else count, seed)
        return next(layouts) if count is None else list(layouts)

    def encode(self, layouts: Iterable[Layout]) -> Arrays:
        """The posteriors' means, as a dict of arrays that have a row for each object.

        They are `box_code` `[n, box_latent]`; `box_offset` `[n, S, 4]`, for what that code loses; `mask_code`
        `[n, S, mask_latent]`, or the paper's `[n, mask_latent]`; `category` `[n]`; and `present` `[n, S]`.
        """
        return latent.encode(self, layouts)

    def decode(self, codes: Arrays) -> list[Layout]:
        """The objects that such codes stand for."""
        return latent.decode(self, codes)

    score = scores.score
