"""Files of every released format open whole. The stored files are never written again."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import opal_keras as opal

pytestmark = pytest.mark.keras
STORED = Path(__file__).with_name("stored")


def test_format_1_draws_what_it_drew_when_it_was_written():
    (horse,) = opal.load_model(STORED / "format_1.keras").generate("horse", seed=7)
    then = opal.Layout.load(STORED / "format_1_horse.json")
    np.testing.assert_allclose(horse.boxes, then.boxes, atol=1e-4)
    assert (horse.label_map(128) != then.label_map(128)).mean() < 0.002


def rewritten(path, change):
    with zipfile.ZipFile(STORED / "format_1.keras") as source, zipfile.ZipFile(path, "w") as target:
        files = {name: source.read(name) for name in source.namelist()}
        config = json.loads(files["config.json"])
        change(files, config)
        for name, content in (files | {"config.json": json.dumps(config)}).items():
            target.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files, config: config["config"].update(format_version=2), "upgrade opal-keras"),
        (lambda files, config: config["config"].pop("taxonomy"), "did not write it"),
        (lambda files, config: config["config"]["settings"].update(box_width=10**9), "box_width must be"),
        (lambda files, config: config.update(module="os", class_name="system", registered_name=None), "system"),
        (lambda files, config: files.update({"model.weights.h5": b"cut"}), "Cannot read"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(change, message, tmp_path):
    with pytest.raises(opal.OpalError, match=message) as raised:
        opal.load_model(rewritten(tmp_path / "bad.keras", change))
    assert "bad.keras" in str(raised.value) and "\n" not in str(raised.value)
