import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from opal_keras.cli import main
from tests import drawn

MARKUP = "<img src=x onerror=alert(1)>"


def run(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments), "--no-cache"])


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.links, self.text = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("evaluate")
    for name, count, seed in (("real", 100, 0), ("samples", 40, 1)):
        labels = drawn.write_label_maps(root / name, count, seed, ("horse",)) / "horse/labels.txt"
        labels.write_text(labels.read_text().replace("tail", MARKUP))
    return root / "real", root / "samples"


@pytest.fixture(scope="module")
def report(folders, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    script = (
        "import sys; from opal_keras.cli import main; main(standalone_mode=False); assert 'keras' not in sys.modules"
    )
    arguments = ["evaluate", folders[0], "--samples", folders[1], "--out", out, "--no-cache"]
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return out, result.stdout


def test_a_folder_is_scored_against_the_objects_outside_the_training_split(report):
    out, printed = report
    result = json.loads((out / "evaluation.json").read_text())
    _, validation, test = drawn.dataset(count=100, categories=("horse",)).split()
    samples, real, means = (result[who]["rows"]["horse"] for who in ("samples", "real", "means"))
    assert samples["count"] == real["count"] == means["count"] == len(validation) + len(test)
    assert samples["measures"]["detection"]["low"] < 0.5 < means["measures"]["detection"]["low"]
    assert "part_fidelity" not in samples["measures"]  # nothing says what was asked of a folder
    assert f"{samples['measures']['novelty']['value']:.2f} [" in printed


def test_the_report_stands_alone_and_shows_names_as_text(report):
    page = Page((report[0] / "report.html").read_text("utf-8"))
    assert len(page.links) == 30  # samples, their nearest training objects, real objects
    assert all(link.startswith("data:image/png;base64,") for link in page.links)
    assert {MARKUP, "real against real", "mean boxes and masks"} <= set(page.text)


def test_a_report_is_replaced_only_when_asked(folders, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    arguments = folders[0], "--samples", folders[1], "--out", tmp_path, "--split", "test"
    assert "no earlier run wrote it" in run(*arguments, "--overwrite").output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    (tmp_path / "report.html").unlink()
    assert run(*arguments).exit_code == 0 and "Pass --overwrite" in run(*arguments).output
    assert "too few" in run(*arguments, "--overwrite").output
    assert json.loads((tmp_path / "evaluation.json").read_text())["samples"]["rows"]["horse"]["too_few"]


def test_a_lone_folder_needs_the_part_names_but_not_the_category_name(tmp_path):
    real = drawn.write_label_maps(tmp_path / "real", 12)
    samples = (drawn.write_label_maps(tmp_path, 4, 1, ("horse",)) / "horse").rename(tmp_path / "run 7")
    assert run(real / "horse", "--samples", samples, "--out", tmp_path / "a").exit_code == 0
    assert "no category in common" in run(real / "person", "--samples", samples, "--out", tmp_path / "b").output
    assert not (tmp_path / "b").exists()


def test_mistakes_get_one_line(folders, tmp_path):
    real, samples = folders
    (tmp_path / "file").touch()
    for arguments, message in (
        (("--model", samples, "--out", tmp_path), "pass it as --samples"),
        (("--model", "a.keras", "--samples", samples, "--out", tmp_path), "not both"),
        (("--samples", samples, "--out", tmp_path / "file/out"), "is a file, not a folder"),
        (("--samples", tmp_path / "missing", "--out", tmp_path), "missing"),
    ):
        result = run(real, *arguments)
        assert result.exit_code
        assert message in result.output.splitlines()[-1]
