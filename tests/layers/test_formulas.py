"""The paper's layers against their formulas, worked in NumPy or by TensorFlow Probability."""

import keras
import numpy as np
import pytest
from keras import ops
from scipy import stats

from opal_keras import OpalError
from opal_keras.layers import Gate, GraphConv, GumbelSoftmax
from opal_keras.layers.basic import FeedForward, Gaussian
from opal_keras.models.boxes.networks import BoxDecoder, BoxEncoder
from opal_keras.models.masks.networks import MaskDecoder, MaskEncoder, TwoWayGRU
from opal_keras.ops import flow, noise
from opal_keras.ops.patches import from_patches, to_patches
from tests import oracle
from tests.gradients import gradient

pytestmark = pytest.mark.keras


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


@pytest.mark.parametrize(("options", "floor"), [({}, 0), ({"activation": None}, -np.inf)])
def test_graph_conv_is_the_normalised_propagation_rule(options, floor):
    adjacency = np.array([[[0, 1, 1, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]], "float32")
    features, layer = normal(1, 4, 5), GraphConv(3, **options)
    found = layer(features, adjacency)[0]
    looped = adjacency[0] + np.eye(4)
    root = np.diag(looped.sum(1) ** -0.5)
    expected = np.maximum(root @ looped @ root @ features[0] @ layer.get_weights()[0], floor)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_gate_scales_and_shifts():
    layer, features, condition = Gate(activation="tanh"), normal(2, 5), normal(2, 3)
    layer(features, condition)
    layer.set_weights(weights := [normal(3, 5), normal(5), 2 * normal(3, 5), -normal(5)])
    expected = features * (1 + condition @ weights[0] + weights[1]) + condition @ weights[2] + weights[3]
    np.testing.assert_allclose(layer(features, condition), np.tanh(expected), atol=1e-5)
    assert Gate(7)(features, condition).shape == (2, 7)


def test_gumbel_softmax_draws_its_own_noise_in_training_alone():
    logits, layer = (
        np.tile(np.log([0.6, 0.3, 0.1], dtype="float32"), (4000, 1)),
        GumbelSoftmax(straight_through=True, seed=0),
    )
    first, second = (np.asarray(layer(logits, training=True)) for _ in range(2))
    assert first.mean(0) == pytest.approx([0.6, 0.3, 0.1], abs=0.03) and (first != second).any()
    assert np.asarray(layer(logits))[:, 0].all()


def test_gumbel_softmax_follows_the_relaxed_categorical():
    logits = np.array([1.0, 0.0, -1.5], "float32")
    uniform = noise.uniform(noise.make_keys(0, np.arange(4000)), 0, (3,))
    ours = np.asarray(GumbelSoftmax(0.7)(np.tile(logits, (4000, 1)), uniform))
    theirs = oracle.distributions().RelaxedOneHotCategorical(0.7, logits=logits).sample(4000, seed=1)
    assert min(stats.ks_2samp(ours[:, i], theirs[:, i]).pvalue for i in range(3)) > 0.01
    wrong = oracle.distributions().RelaxedOneHotCategorical(1.0, logits=logits).sample(4000, seed=1)
    assert stats.ks_2samp(ours[:, 0], wrong[:, 0]).pvalue < 0.01


def test_straight_through_is_one_hot_with_the_soft_gradient():
    logits, weights = normal(4, 3), normal(3)
    hard, soft = GumbelSoftmax(0.5, straight_through=True), GumbelSoftmax(0.5)
    np.testing.assert_array_equal(hard(logits), np.eye(3)[logits.argmax(1)])
    slopes = [gradient(lambda x, layer=layer: ops.sum(layer(x) * weights), logits) for layer in (hard, soft)]
    assert np.abs(slopes[1]).max() > 0.01
    np.testing.assert_allclose(*slopes, atol=1e-6)


def test_gumbel_softmax_refuses_a_temperature_of_zero():
    with pytest.raises(OpalError, match="Received: 0"):
        GumbelSoftmax(0)


def test_patches_are_neighbouring_pixels_and_come_back():
    pictures = normal(2, 4, 6, 3)
    patches = to_patches(pictures, 2)
    np.testing.assert_array_equal(patches[1, 1, 2], pictures[1, 2:4, 4:6].ravel())
    np.testing.assert_array_equal(from_patches(patches, 2), pictures)


def test_noise_is_normal_and_fixed_for_ever():
    draws = np.asarray(noise.normal(noise.make_keys(7, np.arange(200)), 3, (50,)))
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(draws[:-1].ravel(), draws[1:].ravel())[0, 1]) < 0.04

    def scramble(x):
        for bits, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
            x %= 2**32
            x = (x ^ x >> bits) * factor
        return x

    first = scramble(scramble(scramble(7 + 0x3C6EF372) + 5) + 3)
    second = scramble(scramble(0x1B873593) + 5 * 0x2545F491 + 7)
    expected = (scramble(scramble(first ^ 9) + second) % 2**23 + 0.5) / 2**23
    assert draws[5, 9] == pytest.approx(stats.norm.ppf(expected), abs=1e-5)


def test_seeds_and_numbers_never_share_noise():
    keys = np.concatenate([noise.make_keys(seed, np.arange(50)) for seed in (0, 1, 2, -1, 2**32, 2**32 + 1)])
    assert len(np.unique(np.asarray(noise.uniform(keys, 0, (4,))), axis=0)) == len(keys)


def test_following_the_exact_flow_reaches_the_codes():
    mean, deviation = 1.5, 0.5

    def velocity(x, angle):
        cos, sin = ops.cos(angle), ops.sin(angle)
        return cos * mean + (x - sin * mean) * cos * sin * (deviation**2 - 1) / (cos**2 + (sin * deviation) ** 2)

    start = normal(20, 1)
    np.testing.assert_allclose(flow.follow(velocity, start, 0 * start, 12), mean + deviation * start, atol=0.04)


CATEGORY, PRESENT = np.array([1, 0], "int32"), np.ones((2, 3), "float32")


@pytest.mark.parametrize(
    ("kind", "arguments", "inputs"),
    [
        (FeedForward, (5, 3), [normal(2, 5)]),
        (Gaussian, (5, 3), [normal(2, 5)]),
        (Gate, (4, "tanh"), [normal(2, 5), normal(2, 3)]),
        (GraphConv, (3, "tanh"), [normal(1, 4, 5), np.ones((1, 4, 4), "float32")]),
        (GumbelSoftmax, (0.5, True), [normal(4, 3)]),
        (BoxEncoder, (2, 3, 8, 4), [CATEGORY, PRESENT, normal(2, 3, 4), np.ones((2, 3, 3), "float32")]),
        (BoxDecoder, (2, 3, 8, 4), [normal(2, 4), CATEGORY, PRESENT]),
        (MaskEncoder, (2, 5), [normal(1, 64, 64)]),
        (MaskDecoder, (2, 5), [normal(2, 5)]),
        (TwoWayGRU, (5, 4), [normal(2, 4, 5)]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_layer_survives_its_config(kind, arguments, inputs):
    layer = kind(*arguments)
    layer(*inputs)
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    copy.set_weights(layer.get_weights())
    for ours, theirs in zip(*(keras.tree.flatten(each(*inputs)) for each in (layer, copy)), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_the_public_layers_save_inside_a_users_model(tmp_path):
    features, adjacency = keras.Input((4, 5)), keras.Input((4, 4))
    model = keras.Model([features, adjacency], GumbelSoftmax(0.5)(Gate()(GraphConv(3)(features, adjacency), features)))
    model.save(tmp_path / "own.keras")
    inputs = [normal(1, 4, 5), np.ones((1, 4, 4), "float32")]
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "own.keras")(inputs), model(inputs))
