import numpy as np
import pytest
from PIL import Image

from opal_keras.scenes import Scene, Scenes
from tests.untrained import model, opal

pytestmark = pytest.mark.keras


def test_it_writes_the_scenes_of_python_with_progress(tmp_path):
    (tmp_path / "mine.json").write_text('{"head": 5, "*": 2}')
    options = "--categories horse,person --objects 1-2 --size 80x48 --count 33 --seed 4 --occlusion 0.1 --scale horse=2"
    result = opal("scenes", *options.split(), "--labels", tmp_path / "mine.json", "--out", tmp_path / "out")
    assert "33/33" in result.stderr and "Wrote 33 scenes" in result.stdout
    request = {"objects": (1, 2), "size": (80, 48), "occlusion": 0.1, "sizes": {"horse": 2}}
    scene = Scenes(model(), count=33, seed=4, labels={"head": 5, "*": 2}, **request)[32]
    assert Scene.load(tmp_path / "out/scenes/0032.json") == scene
    assert np.array_equal(Image.open(tmp_path / "out/parts/0032.png"), scene.part_map())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--categories horse,cow", "Unknown category 'cow'"),
        ("--objects 200 --size 64x64", "cannot fit"),
        ("--size 640", None),
        ("--scale horse", "person=1.3"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_loads(tmp_path, arguments, words):
    (tmp_path / "labels.txt").write_text("mine")
    result = opal("scenes", *arguments.split(), "--out", tmp_path, "--overwrite")
    assert (words or "labels.txt already exists") in result.stderr and not result.loaded
    assert [path.name for path in tmp_path.iterdir()] == ["labels.txt"]
