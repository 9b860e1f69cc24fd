import numpy as np
import pytest

from opal_keras import losses
from tests import oracle

pytestmark = pytest.mark.keras
tfd = oracle.distributions()


def test_kl_matches_tensorflow_probability():
    mean, log_variance = np.random.default_rng(0).standard_normal((2, 5, 7), "float32")
    expected = tfd.kl_divergence(tfd.Normal(mean, np.exp(log_variance / 2)), tfd.Normal(np.float32(0), 1)).sum(-1)
    np.testing.assert_allclose(losses.gaussian_kl(mean, log_variance), expected, rtol=1e-5)


def test_mask_error_is_the_bernoulli_log_likelihood():
    logits = 5 * np.random.default_rng(0).standard_normal((2, 4, 4), "float32")
    masks = (logits[::-1] > 0).astype("float32")
    expected = -tfd.Bernoulli(logits=logits).log_prob(masks).mean((1, 2))
    np.testing.assert_allclose(losses.mask_error(masks, logits), expected, rtol=1e-5)


@pytest.mark.parametrize(("cyclic", "expected"), [(False, [0, 0.5, 1, 1, 1, 1]), (True, [0, 0.5, 1, 1, 0, 0.5])])
def test_the_kl_schedule(cyclic, expected):
    np.testing.assert_allclose(losses.kl_share(np.arange(0, 30, 5), 10, cyclic), expected)


def test_graph_errors_worked_by_hand():
    present = np.array([[1, 1, 0]], "float32")
    boxes = np.array([[[0, 0, 1, 1], [1, 0, 2, 1], [0, 0, 0, 0]]], "float32")
    guess = np.array([[[0, 0, 1, 1], [1.5, 0, 2.5, 1], [5, 5, 9, 9]]], "float32")
    adjacency = np.array([[[0, 1, 0], [1, 0, 0], [0, 0, 0]]], "float32")
    errors = losses.graph_errors(present, boxes, adjacency, (0 * present, guess, 0 * adjacency))
    expected = {
        "presence": 0.2 * 3 * np.log(2),
        "corners": 1,
        "iou": -0.1 * np.log((1 / 3 + 0.05) / 1.05),
        "distances": 2 * 0.5,
        "adjacency": 0.2 * 2 * np.log(2),
    }
    assert {name: float(errors[name][0]) for name in expected} == pytest.approx(expected, rel=1e-4)


def test_adversarial_losses():
    right, undecided = np.ones((1, 2, 2), "float32"), np.zeros((1, 2, 2), "float32")
    assert float(losses.discriminator_loss(right, -right)[0]) == 0
    assert float(losses.discriminator_loss(undecided, undecided)[0]) == 1
    assert [float(losses.generator_loss(scores)[0]) for scores in (-right, undecided, right)] == [1, 0, 1]
