import json
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner
from PIL import Image

from opal_keras.cli import main
from opal_keras.cli.sources import DataArguments
from opal_keras.saving.migrations import FORMAT_VERSION
from tests import drawn


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = drawn.write_label_maps(tmp_path_factory.mktemp("maps"), count=12)
    Image.new("L", (8, 8)).save(folder / "horse" / "blank.png")
    return folder


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)


def test_json_counts_the_objects_that_have_each_part(maps):
    report = json.loads(inspect(maps, "--json").stdout)
    tails = sum((drawn.label_map("horse", index) == 4).any() for index in range(12))
    assert report["categories"]["horse"]["objects"] == 12
    assert report["categories"]["horse"]["parts"] == {"body": 12, "head": 12, "leg": 12, "tail": tails}
    assert report["categories"]["person"]["mirror_pairs"] == [["left_arm", "right_arm"]]
    assert [entry["file"] for entry in report["skipped"]] == [str(maps / "horse" / "blank.png")]


def test_text_shows_pairs_and_skips_without_a_backend(maps, tmp_path):
    script = (
        "import sys; from opal_keras.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "assert not {'keras', 'tensorflow', 'jax'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "inspect", maps, "--out", tmp_path]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for expected in ("horse: 12 objects", "up to 4", "left_arm/right_arm", "24 objects in 2", "blank.png: the map is"):
        assert expected in text
    assert len(Image.open(tmp_path / "sheet.png").getcolors(1 << 20)) > 5


def test_categories_are_renamed_and_then_chosen(maps):
    result = inspect(maps, "--rename", "horse=../pony", "--categories", "../pony", "--json", "--no-cache")
    assert list(json.loads(result.stdout)["categories"]) == ["../pony"]


def test_a_sheet_is_not_overwritten_unasked(maps, tmp_path):
    sheet = tmp_path / "mine.png"
    sheet.write_text("mine")
    assert "already exists" in inspect(maps, "--out", sheet).stderr and sheet.read_text() == "mine"
    assert inspect(maps, "--out", sheet, "--overwrite").exit_code == 1 and sheet.read_text() == "mine"
    sheet.unlink()
    assert inspect(maps, "--out", sheet).exit_code == 0 and "Pass --overwrite" in inspect(maps, "--out", sheet).stderr
    assert inspect(maps, "--out", sheet, "--overwrite").exit_code == 0 and Image.open(sheet).format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere: No such file"),
        (["--categories", "hrose"], "Did you mean 'horse'?"),
        (["--rename", "horse"], "Write OLD=NEW"),
        (["--out", "sheet.txt"], "a .png file or a folder"),
        (["--model", "nowhere.keras"], "nowhere.keras does not exist"),
        (["model.keras"], "Inspect a model by itself"),
    ],
)
def test_a_mistake_gets_one_line(maps, arguments, message):
    result = inspect(maps, *arguments)
    assert result.exit_code and message in result.stderr.splitlines()[-1] and not result.stdout


def test_a_model_is_listed_from_its_config_alone(maps, tmp_path):
    config = {"format_version": FORMAT_VERSION, "settings": {}, "taxonomy": drawn.dataset(count=12).taxonomy.to_dict()}
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", json.dumps({"config": config}))
    listed, read = (json.loads(inspect(path, "--json").stdout) for path in (tmp_path / "m.keras", maps))
    assert [category.pop("inferred") for category in read["categories"].values()] == [0, 0]
    assert listed == read | {"skipped": []}
    assert (
        "cannot score this data" in inspect(maps / "horse", "--rename", "horse=cow", "--model", archive.filename).stderr
    )


@pytest.mark.keras
def test_the_least_likely_objects_are_those_that_score_lowest(maps, tmp_path):
    from opal_keras import OpalNet, load_dataset

    horses = load_dataset(maps / "horse")
    model = OpalNet(horses.taxonomy, "tiny")
    model.save(tmp_path / "m.keras")
    lowest = sorted(zip(model.score(horses), horses.origins, strict=True))[:3]
    result = inspect(maps, "--model", tmp_path / "m.keras", "--top", 3, "--out", tmp_path)
    for (score, origin), line in zip(lowest, result.stdout.splitlines()[-3:], strict=True):
        assert line == f"  {score.value:6.2f}  {origin}: horse, {score.least_likely_part}"
    assert "does not know them: person" in result.stderr and (tmp_path / "sheet.png").exists()


def test_warnings_are_listed_and_shown_before_any_command_uses_the_data(tmp_path, capsys):
    folder = drawn.write_label_maps(tmp_path, 1, categories=("horse",)) / "horse"
    (folder / "labels.txt").write_text("Horses\n" + (folder / "labels.txt").read_text())
    (warning,) = json.loads(inspect(folder, "--json").stdout)["warnings"]
    assert warning["file"] == str(folder / "labels.txt") and "title" in warning["reason"]
    DataArguments((folder,)).load()
    assert warning["reason"] in capsys.readouterr().err and warning["reason"] in inspect(folder).stdout
