"""The pieces of an evidence lower bound that both VAEs share."""

from keras import ops

from opal_keras.ops import Tensor


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """`KL(N(mean, variance) || N(0, I)) = sum(mean^2 + variance - 1 - log variance) / 2` over the last axis."""
    return ops.sum(ops.square(mean) + ops.exp(log_variance) - 1 - log_variance, axis=-1) / 2


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """The Bernoulli cross-entropy of each entry."""
    return ops.softplus(logits) - targets * logits


def mask_error(masks: Tensor, logits: Tensor) -> Tensor:
    """`[n]`: the mean cross-entropy over the pixels of `[n, m, m]` masks."""
    return ops.mean(cross_entropy(masks, logits), axis=(1, 2))


def kl_share(step: Tensor | None, ramp: int, cyclic: bool) -> Tensor:
    """How much of its full weight the KL term has: it rises from 0 to 1 over `ramp` steps.

    A cyclic schedule then holds it for as long again, and starts over. Evaluation, which has no step, uses all of it,
    so that `val_loss` compares across epochs.
    """
    if step is None:
        return ops.convert_to_tensor(1.0)
    step = ops.cast(step, "int32")
    return ops.minimum(ops.cast(step % (2 * ramp) if cyclic else step, "float32") / ramp, 1.0)
