import numpy as np
import pytest

from opal_keras.engine.steps import Engine

pytestmark = pytest.mark.keras


def test_each_graph_is_traced_once_and_without_a_warning(caplog):
    engine, traced = Engine(), []

    def scaled(model, inputs, factor):
        traced.append(factor)
        return {"x": inputs["x"] * factor}

    for factor in [*range(8)] * 2:
        assert engine.run(scaled, {"x": np.ones(1, "float32")}, factor=factor)["x"] == factor
    assert traced == [*range(8)] and "retracing" not in caplog.text
