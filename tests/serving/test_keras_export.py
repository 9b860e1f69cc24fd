import keras
import numpy as np
import pytest

import opal_keras as opal
from tests import drawn

pytestmark = pytest.mark.keras


@pytest.mark.parametrize(
    ("kind", "config"),
    [("BoxVAE", "tiny"), ("LabelMapVAE", "tiny"), ("LabelMapVAE", {"base": "paper", "mask_channels": 4})],
)
def test_keras_exports_each_vae_for_batches_of_any_size(kind, config, tmp_path):
    if config != "tiny" and keras.backend.backend() == "jax":
        pytest.skip("the GRUs take long to compile")
    tf = pytest.importorskip("tensorflow")
    data = drawn.dataset()
    model = getattr(opal, kind)(data.taxonomy, config)
    model.export(tmp_path, verbose=False)
    loaded = tf.saved_model.load(str(tmp_path))
    batch = data.batches(16)[0]
    served, expected = loaded.serve(batch), model.run(type(model).call, batch)
    assert served.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(served[name], expected[name], atol=1e-4)
    assert loaded.signatures["serving_default"].structured_input_signature[1]["present"].shape[0] is None
