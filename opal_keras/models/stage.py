"""What `OpalNet` asks of each of its stages."""

from collections.abc import Sequence
from typing import Protocol

from opal_keras.ops import Tensor, Tensors
from opal_keras.ops.packing import Rows, every_nth_group


class Stage(Protocol):
    """A stage reads objects, which are tensors by slot as in `Batches`, and returns what it adds to them."""

    term_names: Sequence[str]

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        """`"loss"` and the terms of `term_names`, as scalars. `step` counts updates, and is `None` when evaluating.

        The batch also has `weight` `[B]`, and `mask_weight`, which is 0 for an object without masks.
        """

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        """Its share of new objects, by their `keys` and `temperature`.

        Objects that carry the results of `codes` are drawn near those: exactly at a `strength` `[B]` of 0, and
        afresh at 1. Parts that are `known` `[B, S]` keep their boxes, and those that are `locked` their masks.
        """

    def codes(self, objects: Tensors, rows: Rows) -> Tensors:
        """What it needs to draw these objects again."""


def trained_share(batch: Tensors, every: int, step: Tensor | None) -> Tensors:
    """One group of objects in so many for a step of training, and all for evaluating."""
    return batch if step is None else every_nth_group(batch, every)


def in_training(term: Tensor, step: Tensor | None) -> Tensor:
    """Keep a flow's error out of `val_loss`: on unseen objects it rises early, while the samples still improve."""
    return 0.0 if step is None else term
