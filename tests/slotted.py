"""Layouts and batches as a model's stages take them."""

from keras import ops

from tests import drawn


def by_slot(layout):
    """A batch of one drawn object."""
    data = drawn.dataset()
    return {
        name: rows[:1]
        for name, rows in data.from_layouts([layout], taxonomy=data.taxonomy).batches(1, shuffle=False)[0].items()
    }


def weighted(batch):
    """As `compute_loss` hands it to `loss_terms`."""
    batch = {name: ops.convert_to_tensor(array) for name, array in batch.items()}
    weight = ops.max(batch["present"], axis=1)
    return batch | {"weight": weight, "mask_weight": weight * batch["has_masks"]}
