import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from opal_keras import Layout
from tests.untrained import model, model_file, opal

pytestmark = pytest.mark.keras


def test_it_writes_what_the_model_generates(tmp_path):
    options = "--parts head,body --parts leg=3 --count 3 --seed 5 --temperature 0.5 --size 64 --format svg,colour"
    result = opal("generate", "Horse", *options.split(), "--format", "coco", "--out", tmp_path)
    assert result.exit_code == 0 and f"Wrote 3 objects to {tmp_path / 'horse'}" in result.output
    expected = model().generate("horse", "head,body,leg=3", count=3, seed=5, temperature=0.5)
    assert [Layout.load(path) for path in sorted(tmp_path.glob("horse/0*.json"))] == expected
    assert np.array_equal(Image.open(tmp_path / "horse/0002.png"), expected[2].label_map(64))
    assert all(
        (tmp_path / name).exists()
        for name in ("horse.png", "horse/svg/0002.svg", "horse/color/0002.png", "horse/coco.json")
    )


def test_a_long_run_reports_progress_and_is_replaced_only_when_asked(tmp_path):
    command = ("generate", "horse", "--size", 16, "--out", tmp_path)
    assert "300/300" in opal(*command, "--count", 300, "--no-intact").stderr
    refused = opal(*command)
    assert refused.exit_code == 1 and "--overwrite" in refused.stderr and not refused.loaded
    assert len(list(tmp_path.glob("horse/*.png"))) == 300
    assert opal(*command, "--count", 2, "--overwrite").exit_code == 0
    assert len(list(tmp_path.glob("horse/*.png"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hrose", "Did you mean 'horse'? Choose from: horse, person"),
        ("horse --parts haed", "Did you mean 'head'"),
        ("horse --parts leg=9", "from 0 to 4"),
        ("horse --size 9000", "from 16 to 8192"),
        ("horse --format jpeg", "Choose from: color"),
        ("horse --count 0", "--count"),
        ("horse --temperature -1", "--temperature"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_loads(tmp_path, arguments, message):
    result = opal("generate", *arguments.split(), "--out", tmp_path / "out")
    assert result.exit_code != 0 and message in result.stderr
    assert not result.loaded and not (tmp_path / "out").exists()


def test_a_typo_costs_one_line_and_no_backend(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "opal_keras", "generate", "hrose"]
    result = subprocess.run([*command, "--model", model_file(), "--out", tmp_path], capture_output=True, text=True)
    imports = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()[:-1]}
    assert "numpy" in imports and "keras" not in imports and "Traceback" not in result.stderr
    assert result.returncode == 1 and result.stderr.splitlines()[-1].startswith("Error: Unknown category 'hrose'")


def test_it_takes_a_width_and_a_height_and_the_users_labels(tmp_path):
    command = "generate", "horse", "--size", "96x48", "--labels", tmp_path / "mine.json", "--out", tmp_path / "out"
    for text, words in (('{"wing": 1}', "Unknown part or category 'wing'"), ('{"torso": 1}', "no id to these horse")):
        (tmp_path / "mine.json").write_text(text)
        assert words in (refused := opal(*command)).stderr and not refused.loaded
    (tmp_path / "mine.json").write_text('{"horse": 300, "person": 1}')
    assert opal(*command).exit_code == 0
    written = np.array(Image.open(tmp_path / "out/horse/0000.png"))
    assert written.shape == (48, 96) and set(np.unique(written)) == {0, 300}
