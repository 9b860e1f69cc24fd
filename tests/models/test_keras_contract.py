"""The models behave as Keras users expect."""

from functools import cache

import keras
import numpy as np
import pytest
from keras import ops

import opal_keras as opal
from tests import drawn, trained, untrained
from tests.processes import run

pytestmark = pytest.mark.keras
SMALL = {"base": "tiny", "box_prior_depth": 0, "augment": False, "weight_decay": 0}


def losses(model, data, **options):
    return model.evaluate(data, return_dict=True, verbose=0, **options)


@cache
def masks_model():
    model = opal.LabelMapVAE(drawn.dataset().taxonomy, SMALL)
    model.compile()
    return model


def test_objects_keep_their_masks_when_tf_data_deals_them_anew():
    tf = pytest.importorskip("tensorflow")
    model, batches = masks_model(), drawn.dataset()[20:29].batches(16)
    dealt = tf.data.Dataset.from_tensors(batches[0]).unbatch().shuffle(16, seed=0).batch(4)
    assert losses(model, dealt) == pytest.approx(losses(model, batches), rel=1e-4)
    assert len(model.predict(dealt, verbose=0)["masks"]) == 9


def test_sample_weights_count():
    model, data = masks_model(), drawn.dataset()[20:29]
    first = np.arange(9) < 4
    whole, some, rest = (losses(model, data, sample_weight=w)["loss"] for w in (np.ones(9), 3.0 * first, ~first))
    assert some / 3 + rest == pytest.approx(whole, rel=1e-4) and 0 < rest < whole
    before = model.get_weights()
    model.fit(data, sample_weight=np.zeros(9), verbose=0)
    assert all(map(np.array_equal, before, model.get_weights()))
    with pytest.raises(opal.OpalError, match="each of the 9 objects"):
        model.fit(data, sample_weight=[1, 2])


class Penalised(opal.BoxVAE):
    def __init__(self, *args):
        super().__init__(*args)
        self.regularised = self.add_weight((), "ones", regularizer=keras.regularizers.L2(100.0))
        self.added, self.computed = self.add_weight((), "ones"), self.add_weight((), "ones")

    def call(self, batch):
        self.add_loss(1000 * ops.square(self.added))
        return super().call(batch)

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        assert y_pred["boxes"].shape[1:] == x["boxes"].shape[1:]
        return super().compute_loss(x, y, y_pred, sample_weight, training=False) + 10_000 * ops.square(self.computed)


def test_regularisers_added_losses_and_an_overridden_loss_count():
    model, data = Penalised(drawn.dataset().taxonomy, SMALL), drawn.dataset()[:8]
    model.compile(keras.optimizers.SGD(1e-5))
    logs = {name: values[0] for name, values in model.fit(data, verbose=0).history.items()}
    own = logs["box_reconstruction"] + model.settings.box_kl * logs["box_kl"]
    assert logs["loss"] == pytest.approx(own + 11_100, abs=0.01)
    assert [float(w.numpy()) for w in (model.regularised, model.added, model.computed)] == pytest.approx(
        [0.998, 0.98, 0.8]
    )


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("compile", {"metrics": ["accuracy"]}),
        ("compile", {"loss": "mse"}),
        ("fit", {"class_weight": {0: 2.0}}),
        ("fit", {"validation_split": 0.2}),
        ("fit", {"y": np.zeros(48)}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(method, option):
    with pytest.raises(opal.OpalError, match=f"cannot honour `{next(iter(option))}`"):
        getattr(masks_model(), method)(*[drawn.dataset()] * (method == "fit"), **option)


def test_predict_has_a_row_for_each_object_in_order():
    model, data = trained.model(), drawn.dataset()[20:29]
    found = model.predict(data, batch_size=4, verbose=0)
    assert {name: len(rows) for name, rows in found.items()} == {"boxes": 9, "masks": 9}
    for layout, masks in zip(data, found["masks"], strict=True):
        real, shown = np.array([part.mask for part in layout.parts]) / 255, masks[masks.any((1, 2))]
        assert shown.shape == real.shape and np.abs(shown - real).mean() < 0.25


def test_encode_reads_masks_of_bytes_as_it_reads_fractions():
    batch = drawn.dataset().batches(8)[0]
    of_bytes, of_fractions = (
        masks_model().encode(batch | {"masks": x})[0] for x in (batch["masks"], batch["masks"] / 255)
    )
    np.testing.assert_allclose(of_bytes, of_fractions, atol=1e-5)


def test_summary_shows_shapes():
    for model, shape in ((untrained.model(), "(None, 7, 64, 64)"), (untrained.model().box_vae, "(None, 8)")):
        text = []
        model.summary(print_fn=lambda line, text=text, **_: text.append(line), line_length=120)
        assert shape in "".join(text) and "?" not in "".join(text)


UNDISTURBED = """
import ctypes, random, sys
import numpy as np
import keras

def state():
    hooks = [hook for hook in sys.meta_path if hook.__module__.startswith("opal_keras")]
    return random.getstate(), np.random.get_state()[1].tolist(), hooks, sys.modules.get("tensorflow", 0) is None

def refuse(*_):
    raise AssertionError("the library opened the C library")

import scipy.stats, sklearn.ensemble, matplotlib.figure, tensorboardX  # what they do on import is their own affair
before, ctypes.CDLL = state(), refuse
import opal_keras as opal
from opal_keras import training
from tests import drawn

model = training.new_model(drawn.dataset().taxonomy, {"base": "paper", "mask_width": 8, "mask_channels": 2}, seed=1)
training.adapted_model(model, model.taxonomy, seed=2)
opal.OpalNet.from_config(model.get_config())
print([old == new for old, new in zip(before, state())])
"""


def test_the_library_leaves_its_process_alone():
    assert run("-c", UNDISTURBED).splitlines()[-1] == "[True, True, True, True]"
