"""The terms that the models minimise."""

from opal_keras.losses.adversarial import discriminator_loss, generator_loss
from opal_keras.losses.averaging import count_objects, per_object
from opal_keras.losses.elbo import gaussian_kl, kl_share, mask_error
from opal_keras.losses.graph import adjacency_error, graph_errors

__all__ = [
    "adjacency_error",
    "count_objects",
    "discriminator_loss",
    "gaussian_kl",
    "generator_loss",
    "graph_errors",
    "kl_share",
    "mask_error",
    "per_object",
]
