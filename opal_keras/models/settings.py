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
    "denoiser_channels",
    "adversarial_weight",
    "contact_weight",
    "box_kl",
    "mask_kl",
    "variety",
    "weight_decay",
}
_MAX_SIZE, _MAX_DEPTH, _MAX_CANVAS = 4096, 32, 512
_OPTIMIZERS = ("orthogonal_adam", "adam")


@dataclass(frozen=True)
class Settings:
    """The defaults are our best model for training on a CPU.

    Args:
        box_latent, box_width: Widths of the BoxVAE's code and hidden layers.
        box_kl: The full weight of its KL term.
        box_prior_depth, box_prior_width, box_steps: The flow that settles the decoded boxes, and its steps. Depth 0
            leaves it out.
        box_attention: That flow is a transformer over the parts, rather than a quicker network over all slots at once.
        latent_per_part: One mask code for each part, rather than the paper's one code and GRUs.
        mask_latent, mask_width, mask_channels: Widths of the LabelMapVAE's code, hidden layers and convolutions.
        mask_kl: The full weight of its KL term.
        masks_every: Its encoder and decoder train on one group of eight objects in so many. They learn faster than
            the priors, so a long run gains by raising it.
        mask_prior_depth, mask_prior_width, mask_steps: The flow from which mask codes are drawn, which needs
            `latent_per_part`. Depth 0 leaves the standard normal.
        denoiser_channels, denoiser_steps, canvas_size: The network that draws the whole object, its steps, and the
            side of its canvas, a multiple of 16. 0 channels leave the LabelMapVAE's masks as they are.
        refiner_channels: Above 0, a network of this width corrects those masks in one pass, in place of the denoiser.
        adversarial_weight, discriminator_channels: Weight of the verdict of the refiner's discriminators, and their
            width. Weight 0 leaves them out. They help a finished model, given a GPU; briefly trained, they make
            outlines ragged.
        judge_drawn_boxes: The discriminators judge masks in drawn boxes, rather than in real ones.
        contact_weight: Weight of the refiner's loss for parts that should touch and do not.
        canvas_every: The denoiser or the refiner trains on one group of eight objects in so many.
        variety: Categories with few objects are drawn as if bent by the augmentation, this strongly.
        kl_ramp, kl_cyclic: Steps over which the KL weights rise, and whether they then start over.
        optimizer, learning_rate, weight_decay: What `compile()` picks: `"orthogonal_adam"` or `"adam"`, and
            its settings.
        batch_size, augment: For the batches that `fit` makes of a `Dataset`.
    """

    box_latent: int = 24
    box_width: int = 128
    box_kl: float = 0.08
    box_prior_depth: int = 4
    box_prior_width: int = 96
    box_steps: int = 8
    box_attention: bool = True
    latent_per_part: bool = True
    mask_latent: int = 24
    mask_width: int = 128
    mask_channels: int = 24
    mask_kl: float = 4e-4
    masks_every: int = 4
    mask_prior_depth: int = 0
    mask_prior_width: int = 128
    mask_steps: int = 3
    denoiser_channels: int = 32
    denoiser_steps: int = 4
    canvas_size: int = 128
    refiner_channels: int = 0
    adversarial_weight: float = 0.0
    discriminator_channels: int = 48
    judge_drawn_boxes: bool = False
    contact_weight: float = 2e-3
    canvas_every: int = 2
    variety: float = 1.0
    kl_ramp: int = 500
    kl_cyclic: bool = False
    optimizer: str = "orthogonal_adam"
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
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
                object.__setattr__(self, field.name, field.type(value))  # type: ignore[operator]
        if self.optimizer not in _OPTIMIZERS:
            raise unknown_name("optimizer", self.optimizer, _OPTIMIZERS)
        if self.canvas_size % 16 or self.canvas_size > _MAX_CANVAS:
            raise OpalError(f"canvas_size must be a multiple of 16, up to {_MAX_CANVAS}. Received: {self.canvas_size}.")
        if self.adversarial_weight and not self.refiner_channels:
            raise OpalError("The discriminators train the refiner. With adversarial_weight, set refiner_channels too.")
        if self.augment not in (True, False, "parts"):
            raise OpalError(f"The setting augment must be true, false or 'parts'. Received: {self.augment!r}.")
        if self.mask_prior_depth and not self.latent_per_part:
            raise OpalError("A learned mask prior needs latent_per_part. Set mask_prior_depth to 0, or turn that on.")

    @classmethod
    def of(cls, config: "Config", start: "Settings | None" = None) -> "Settings":
        """Settings from a name in `NAMED`, or from a mapping of changes to the one under `"base"`, else to `start`."""
        if isinstance(config, Settings):
            return config
        changes = dict(config) if isinstance(config, Mapping) else {"base": config}
        if "base" in changes:
            if not isinstance(base := changes.pop("base"), str) or base not in NAMED:
                raise unknown_name("config", base, NAMED)
            start = NAMED[base]
        start = start or cls()
        for name in changes.keys() - asdict(start).keys():
            raise unknown_name("setting", name, asdict(start))
        return replace(start, **changes)


Config = str | Mapping[str, Any] | Settings

NAMED = {
    "default": Settings(),
    # For a GPU.
    "large": Settings(box_prior_depth=6, box_prior_width=128, denoiser_channels=48, mask_latent=32, mask_channels=32),
    # A one-pass refiner in place of the denoiser: several times quicker, but limbs come loose and it cannot `segment`.
    "fast": Settings(refiner_channels=32, canvas_every=8, mask_prior_depth=3, box_attention=False),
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
        denoiser_channels=0,
        optimizer="adam",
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
        box_steps=4,
        mask_latent=8,
        mask_width=16,
        mask_channels=4,
        masks_every=1,
        mask_prior_width=16,
        mask_steps=2,
        denoiser_channels=8,
        denoiser_steps=3,
        canvas_size=64,
        discriminator_channels=4,
        kl_ramp=10,
        learning_rate=5e-3,
        batch_size=16,
    ),
}
