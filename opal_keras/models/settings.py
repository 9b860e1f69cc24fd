"""A model's sizes and training settings, as one flat record."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from opal_keras.errors import OpalError, unknown_name

_MAY_BE_ZERO = {
    "box_prior_depth",
    "mask_prior_depth",
    "refiner_channels",
    "adversarial_weight",
    "contact_weight",
    "box_kl",
    "mask_kl",
    "variety",
    "weight_decay",
}
_MAX_SIZE, _MAX_DEPTH = 4096, 32


@dataclass(frozen=True)
class Settings:
    """The defaults are our best model for training on a CPU.

    Args:
        box_latent, box_width: Widths of the BoxVAE's code and hidden layers.
        box_kl: The full weight of its KL term.
        box_prior_depth, box_prior_width, box_steps: The flow that settles the decoded boxes, and its steps. Depth 0
            leaves it out.
        latent_per_part: One mask code for each part, rather than the paper's one code and GRUs.
        mask_latent, mask_width, mask_channels: Widths of the LabelMapVAE's code, hidden layers and convolutions.
        mask_kl: The full weight of its KL term.
        masks_every: Its encoder and decoder train on one group of eight objects in so many. They learn faster than
            the priors, so a long run gains by raising it.
        mask_prior_depth, mask_prior_width, mask_steps: The flow from which mask codes are drawn, which needs
            `latent_per_part`. Depth 0 leaves the standard normal.
        refiner_channels: Width of the network over the composed canvas. 0 leaves it out.
        adversarial_weight, discriminator_channels: Weight of the discriminators' verdict, and their width. Weight 0
            leaves them out. They help a finished model, given a GPU; briefly trained, they make outlines ragged.
        judge_drawn_boxes: The discriminators judge masks in drawn boxes, rather than in real ones.
        contact_weight: Weight of the refiner's loss for parts that should touch and do not.
        canvas_every: The refiner trains on one group of eight objects in so many, being the costliest stage.
        variety: Categories with few objects are drawn as if bent by the augmentation, this strongly.
        kl_ramp, kl_cyclic: Steps over which the KL weights rise, and whether they then start over.
        learning_rate, weight_decay: For the optimizer that `compile()` picks.
        batch_size, augment: For the batches that `fit` makes of a `Dataset`.
    """

    box_latent: int = 24
    box_width: int = 128
    box_kl: float = 0.08
    box_prior_depth: int = 3
    box_prior_width: int = 256
    box_steps: int = 6
    latent_per_part: bool = True
    mask_latent: int = 24
    mask_width: int = 128
    mask_channels: int = 24
    mask_kl: float = 4e-4
    masks_every: int = 2
    mask_prior_depth: int = 3
    mask_prior_width: int = 128
    mask_steps: int = 3
    refiner_channels: int = 32
    adversarial_weight: float = 0.0
    discriminator_channels: int = 48
    judge_drawn_boxes: bool = False
    contact_weight: float = 2e-3
    canvas_every: int = 8
    variety: float = 1.0
    kl_ramp: int = 500
    kl_cyclic: bool = False
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    batch_size: int = 64
    augment: bool | str = True

    def __post_init__(self) -> None:
        for field in fields(self):
            value, may_be_zero = getattr(self, field.name), field.name in _MAY_BE_ZERO
            if field.type is bool and not isinstance(value, bool):
                raise OpalError(f"The setting {field.name} must be true or false. Received: {value!r}.")
            if field.type in (int, float):
                most = (
                    _MAX_DEPTH if field.name.endswith("_depth") else math.inf if field.name == "kl_ramp" else _MAX_SIZE
                )
                if type(value) not in (int, field.type) or not (0 < value <= most or (may_be_zero and value == 0)):
                    rule = f"{'a whole' if field.type is int else 'a'} number {'from' if may_be_zero else 'above'} 0"
                    raise OpalError(f"The setting {field.name} must be {rule}, up to {most}. Received: {value!r}.")
        if self.augment not in (True, False, "parts"):
            raise OpalError(f"The setting augment must be true, false or 'parts'. Received: {self.augment!r}.")
        if self.mask_prior_depth and not self.latent_per_part:
            raise OpalError("A learned mask prior needs latent_per_part. Set mask_prior_depth to 0, or turn that on.")

    @classmethod
    def of(cls, config: "Config") -> "Settings":
        """Settings from a name in `NAMED`, or from a mapping of changes to the one under its `"base"` key."""
        if isinstance(config, Settings):
            return config
        changes = dict(config) if isinstance(config, Mapping) else {"base": config}
        base = changes.pop("base", "default")
        if not isinstance(base, str) or base not in NAMED:
            raise unknown_name("config", base, NAMED)
        for name in changes.keys() - asdict(NAMED[base]).keys():
            raise unknown_name("setting", name, asdict(NAMED[base]))
        return replace(NAMED[base], **changes)


Config = str | Mapping[str, Any] | Settings

NAMED = {
    "default": Settings(),
    # The preset's, which want a GPU to train.
    "large": Settings(
        mask_latent=32,
        mask_channels=32,
        mask_prior_depth=4,
        mask_prior_width=192,
        refiner_channels=40,
        learning_rate=1.2e-3,
        weight_decay=0.15,
    ),
    "paper": Settings(
        box_latent=128,
        box_width=256,
        box_kl=0.15,
        box_prior_depth=0,
        latent_per_part=False,
        mask_latent=128,
        mask_channels=32,
        mask_kl=3e-3,
        masks_every=1,
        mask_prior_depth=0,
        refiner_channels=0,
        variety=0,
        kl_cyclic=True,
        learning_rate=1e-3,
        weight_decay=0,
        batch_size=32,
        augment="parts",
    ),
    # Every stage of the default, small enough to try a pipeline in seconds.
    "tiny": Settings(
        box_latent=8,
        box_width=32,
        box_prior_depth=1,
        box_prior_width=32,
        box_steps=2,
        mask_latent=8,
        mask_width=16,
        mask_channels=4,
        masks_every=1,
        mask_prior_depth=1,
        mask_prior_width=16,
        mask_steps=2,
        refiner_channels=4,
        discriminator_channels=4,
        kl_ramp=10,
        learning_rate=5e-3,
        batch_size=16,
    ),
}
