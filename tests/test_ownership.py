"""The one rule, through every kind of destination."""

import itertools
import os
import shutil
import signal
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from opal_keras import Layout, OpalError, staging
from opal_keras.cli import main
from opal_keras.evaluation.protocol import output_paths
from opal_keras.rendering import OutputFolder
from opal_keras.training.files import RunFiles
from tests import drawn
from tests.processes import python

# What generate, inspect, evaluate, train and tune of 0.1.0 wrote for drawn data, less the logs and the trials' weights.
RELEASED = Path(__file__).parent / "fixtures" / "outputs_0.1.0.zip"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def horses():
    return list(drawn.dataset().select("horse"))[:6]


def contents(folder="."):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")
    }


def generate(layouts, out="out", **options):
    return OutputFolder(out, "horse", size=16, overwrite=True, **options).write(layouts)


def release():
    with zipfile.ZipFile(RELEASED) as archive:
        archive.extractall()


def opal(arguments):
    return CliRunner().invoke(main, arguments.split(), catch_exceptions=False)


def test_the_released_versions_output_stays_overwritable(horses):
    release()
    shutil.copytree("out/horse/color", "out/horse/.opal-k1ll3d_0")
    Path("out/horse/0002.png").touch()  # where that run was killed
    generate(horses[3:4]), generate(horses[3:4], "fresh")
    assert contents("out") == contents("fresh")
    RunFiles("mine.keras", overwrite=True).check()
    assert len(output_paths("report", overwrite=True)) == 2
    before = Path("sheet.png").read_bytes()
    assert opal("inspect out --out sheet.png --overwrite").exit_code == 0 and Path("sheet.png").read_bytes() != before


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *((f"out/{name}", None) for name in ("horse.png", "horse/0000.png", "horse/0001.png", "horse/0001.json")),
        *((f"out/horse/{name}", None) for name in ("labels.txt", "coco.json", "color/0001.png")),
        *((f"mine.{name}", "train") for name in ("keras", "samples.png", "loss.png", "run/checkpoint.npz")),
        *((f"report/{name}", "evaluate") for name in ("evaluation.json", "report.html")),
    ],
)
def test_a_users_file_under_one_of_our_names_is_never_replaced(name, write, horses):
    release()
    Path(name).parent.mkdir(exist_ok=True)
    Image.new("RGB", (400, 99), "white").save(name) if name.endswith(".png") else Path(name).write_text("opal-keras")
    before = contents()
    with pytest.raises(OpalError, match=f"{name} already exists, and no earlier run wrote it"):
        {
            None: lambda: generate(horses, formats="coco,color"),
            "train": RunFiles("mine.keras", overwrite=True).check,
            "evaluate": lambda: output_paths("report", overwrite=True),
        }[write]()
    assert contents() == before


def test_what_a_user_changed_copied_or_linked_is_theirs(horses):
    generate(horses[:2])
    horses[5].save("out/horse/0040.json")
    for suffix in (".png", ".json"):
        shutil.copy(f"out/horse/0001{suffix}", f"out/horse/0050{suffix}")
    generate(horses[:3])
    assert {"0040.json", "0050.png", "0050.json"} < contents("out/horse").keys()
    horses[5].save("out/horse/0002.json")
    with pytest.raises(OpalError, match=r"0002\.json already exists"):
        generate(horses)
    Path("out/horse/labels.txt").write_text("background\ntrunk\nhead\nleg\ntail\n")
    with pytest.raises(OpalError, match=r"labels\.txt already exists"):
        generate(horses[:1])
    Path("linked").mkdir()
    Path("linked/horse.png").symlink_to("../out/horse.png")
    with pytest.raises(OpalError, match=r"horse\.png already exists"):
        generate(horses, "linked")


@pytest.mark.parametrize("name", ["class_names.txt", "labelmap.txt", "Labels.TXT"])
def test_no_other_list_of_names_is_shadowed(name, horses):
    Path("out/horse").mkdir(parents=True)
    Path("out/horse", name).write_text("_background_\nmane\n")
    with pytest.raises(OpalError, match=f"{name} names parts"):
        OutputFolder("out", "horse")


def test_an_input_is_never_replaced(horses):
    release()
    generate(horses)
    before = contents()
    for command in (
        f"edit {Path.cwd()}/out/horse/0003.json --out out --overwrite",
        "train out --from ./mine.keras --out mine.keras --overwrite",
    ):
        assert "is an input of this run" in opal(command).stderr
    assert "no earlier run wrote" in opal("inspect out --out out/horse/0000.png --overwrite").stderr
    assert contents() == before


@pytest.mark.parametrize("killed", [False, True])
def test_a_swap_that_stops_at_any_step_leaves_one_whole_run(horses, monkeypatch, killed):
    generate(horses[:2], "old", formats="svg"), generate(horses[2:3], "new")
    rename, outcomes = os.rename, []
    for last in itertools.count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        steps = itertools.count()

        def stop(*paths, last=last, steps=steps):
            if next(steps) == last:
                if killed:  # nothing more is done, as after a kill
                    shutil.copytree("out", "killed")
                raise KeyboardInterrupt
            rename(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(os, "rename", stop)
            try:
                generate(horses[2:3])
                break
            except KeyboardInterrupt:
                pass
        if killed:
            shutil.rmtree("out"), os.rename("killed", "out")
            OutputFolder("out", "horse", overwrite=True)
        files = {name: content for name, content in contents("out").items() if content}
        outcomes += [run for run in ("old", "new") if files == {k: v for k, v in contents(run).items() if v}]
        assert len(outcomes) == last + 1 and not list(Path("out").glob(".opal-*"))
    assert set(outcomes) == {"old", "new"}


def test_a_live_run_keeps_others_out_and_a_killed_one_leaves_nothing(horses):
    script = """
from opal_keras.staging import staged
from opal_keras.training.files import RunFiles
with RunFiles("mine.keras").claimed(), staged("mine.run/checkpoint.npz") as scratch:
    scratch.write_text("half"), print("writing", flush=True), input()
"""
    for name in (".opal-notes", ".opal-settings"):
        Path("mine.run", name).mkdir(parents=True)
        horses[0].image().save(f"mine.run/{name}/mine.png")
    mine = contents()
    with python("-c", script) as process:
        assert process.stdout.readline() == "writing\n"
        assert "Another run is writing mine.keras" in opal("train nowhere --out mine.keras --overwrite").stderr
        with pytest.raises(OpalError, match="Another run"), RunFiles("mine.keras").claimed():
            pass
        staging.sweep(Path("mine.run"))
        assert b"half" in contents().values()
        process.send_signal(signal.SIGKILL), process.wait()
    with RunFiles("mine.keras").claimed():
        pass
    assert contents() == mine


def test_two_runs_do_not_write_one_category(horses):
    second = OutputFolder("out", "horse")

    def stream():
        yield from horses * 20
        with pytest.raises(OpalError, match="Another run is writing"):
            second.write(horses[::-1])

    assert generate(stream()) == 120 and Layout.load("out/horse/0000.json") == horses[0]


@pytest.mark.keras
def test_a_search_starts_again_without_its_trials_and_with_all_else():
    pytest.importorskip("keras_tuner")
    from opal_keras.tuning.files import SearchFiles

    release()
    drawn.write_label_maps(Path("trials"), count=2)
    Path("search/trials/trial_0/notes.json").write_text("mine")
    before = contents()
    assert "trials already exists, and no earlier run wrote it" in opal("tune trials --out . --overwrite").stderr
    assert "is an input" in opal("tune trials --config search/best.json --out search --overwrite").stderr
    assert contents() == before
    files = SearchFiles(Path("search"), overwrite=True)
    files.check(), files.start(files.recipe() | {"seed": 1})
    assert contents("search/trials") == {"trial_0": False, "trial_0/notes.json": b"mine"}
    Path("search/best.json").write_text('{"learning_rate": 0.1}')
    with pytest.raises(OpalError, match=r"best\.json already exists"):
        files.check()
