"""Bring the config of a stored model of any released format up to today's.

A format's defaults are frozen here: a setting that a file lacks takes the value that it had then, never today's. To
change what is stored, raise `FORMAT_VERSION`, add its defaults and a migration, and store a model in the tests.
"""

from collections.abc import Callable
from typing import Any

from opal_keras.errors import OpalError

FORMAT_VERSION = 2

Plain = dict[str, Any]

_FORMAT_1_SETTINGS = {
    **{"box_latent": 24, "box_width": 128, "box_kl": 0.08, "box_prior_depth": 3, "box_prior_width": 256},
    **{"box_steps": 6, "latent_per_part": True, "mask_latent": 24, "mask_width": 128, "mask_channels": 24},
    **{"mask_kl": 4e-4, "masks_every": 2, "mask_prior_depth": 3, "mask_prior_width": 128, "mask_steps": 3},
    **{"refiner_channels": 32, "adversarial_weight": 0.0, "discriminator_channels": 48, "judge_drawn_boxes": False},
    **{"contact_weight": 2e-3, "canvas_every": 8, "variety": 1.0, "kl_ramp": 500, "kl_cyclic": False},
    **{"learning_rate": 2e-3, "weight_decay": 0.1, "batch_size": 64, "augment": True},
}
# What format 2 added, at the values that leave it out.
_FORMAT_2_SETTINGS = {
    **_FORMAT_1_SETTINGS,
    **{"box_attention": False, "denoiser_channels": 0, "denoiser_steps": 4, "canvas_size": 128, "optimizer": "adam"},
}
SETTINGS = {1: _FORMAT_1_SETTINGS, 2: _FORMAT_2_SETTINGS}


def _from_1(config: Plain) -> Plain:
    """Format 2 has attributes and a default request. Its weights' names changed too: see `stored_names`."""
    return {**config, "default_where": {}, "default_parts": []}


_MIGRATIONS: dict[int, Callable[[Plain], Plain]] = {1: _from_1}


def model_config(config: Plain) -> Plain:
    """A stored model's config in today's format."""
    version = config["format_version"]
    if type(version) is not int or version not in SETTINGS:
        raise OpalError(
            f"This release reads model formats 1 to {FORMAT_VERSION}; upgrade opal-keras. Received: format {version!r}."
        )
    for step in range(version, FORMAT_VERSION + 1):
        config = {**config, "settings": SETTINGS[step] | config["settings"], "format_version": step}
        config = _MIGRATIONS[step](config) if step < FORMAT_VERSION else config
    return config


def layer_config(config: Plain) -> Plain:
    """The config of a `GraphConv` or a `Gate` in a user's own model. In format 1 they stored their input widths."""
    return {name: value for name, value in config.items() if name not in ("inputs", "conditions")}
