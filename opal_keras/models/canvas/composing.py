"""The paper's composition, which the other canvas stages build on."""

from dataclasses import dataclass
from typing import Any

from opal_keras.layers import composition
from opal_keras.layers.basic import Block
from opal_keras.models.settings import Settings
from opal_keras.models.stage import Stage
from opal_keras.ops import Tensor, Tensors
from opal_keras.ops.packing import Packing, Rows
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy


@dataclass(frozen=True)
class Earlier:
    """The stages before the canvas, in an object that Keras neither tracks nor saves a second time."""

    boxes: Stage
    masks: Stage


class Composing(Block):
    """A `Stage` that takes the LabelMapVAE's masks as they are.

    Attributes:
        is_costly: Whether an object costs so much that calls should be small.
        segments: Whether it has `segment`.
        merges: Whether `draw` takes `links`, from `missing_links`, and gives those parts' pixels to their parents.
    """

    is_costly = segments = merges = False

    def __init__(self, taxonomy: Taxonomy, settings: Settings, earlier: Earlier, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.taxonomy, self.settings, self.earlier = taxonomy, settings, earlier
        self.term_names: tuple[str, ...] = ()
        self.output_shape = (None, taxonomy.slot_count, MASK_SIZE, MASK_SIZE)

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        return {"loss": 0.0}

    def codes(self, objects: Tensors, rows: Rows) -> Tensors:
        return {}

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        """`masks` `[B, S, 64, 64]` `uint8`, from the `fields`."""
        masks = composition.finish_masks(composition.enlarge(objects["fields"], MASK_SIZE))
        return {"masks": Packing(objects["present"], rows).unpack(masks)}
