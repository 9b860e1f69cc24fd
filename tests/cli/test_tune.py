import json
from contextlib import ExitStack
from dataclasses import replace

import keras
import pytest
from click.testing import CliRunner

import opal_keras as opal
from opal_keras import rendering
from opal_keras.cli import main
from tests import drawn
from tests.processes import free_port, output_of, python

pytest.importorskip("keras_tuner")
pytestmark = pytest.mark.keras
TUNE = "tune boxes.json --out search --epochs 1 --config quick.json --only box_kl,box_latent --algorithm random"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    horses = drawn.dataset(count=200, categories=("horse",))
    layouts = [replace(x, parts=[opal.Part(part.name, part.box) for part in x.parts]) for x in horses]
    (tmp_path / "boxes.json").write_text(rendering.to_coco(layouts))
    (tmp_path / "quick.json").write_text('{"base": "tiny", "box_prior_depth": 0, "denoiser_channels": 0}')
    monkeypatch.chdir(tmp_path)


def command(arguments):
    return CliRunner().invoke(main, arguments.split(), catch_exceptions=False)


def rows(output):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if line.startswith("|")][
        2:
    ]


def with_workers():
    oracle = {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": str(free_port())}
    with ExitStack() as stack:
        chief, *workers = (
            stack.enter_context(
                python("-m", "opal_keras", *TUNE.split(), "--trials", 2, KERASTUNER_TUNER_ID=name, **oracle)
            )
            for name in ("chief", "tuner0", "tuner1")
        )
        output = output_of(chief)
        for worker in workers:
            worker.kill()  # one that started after the search had ended would wait for the chief
        assert sum(worker.stdout.read().count("Trial ") for worker in workers) == 2
    return output


@pytest.mark.slow
def test_a_search_by_a_chief_and_workers_or_by_one_process_carries_on(tmp_path):
    first = with_workers() if keras.backend.backend() == "tensorflow" else command(f"{TUNE} --trials 2").stdout
    assert {row[0] for row in rows(first)} == {"base", "0", "1"}

    result = command(f"{TUNE} --trials 3")
    table = rows(result.stdout)
    assert result.stderr.count("Trial ") == 1 and len(table) == 4 and all(row in table for row in rows(first))
    assert [float(row[2]) for row in table] == sorted(float(row[2]) for row in table)

    from opal_keras.tuning.objective import Judge

    best, (train, validation, _) = opal.load_model("search/best.keras"), opal.load_dataset("boxes.json").split()
    assert Judge(train, validation).measure(best)["sample_gap"] == pytest.approx(float(table[0][2]), abs=1e-3)
    assert best.settings == opal.models.Settings.of(json.loads((tmp_path / "search/best.json").read_text()))
    assert best.trained_on == set(map(opal.data.source_id, train.sources))
    assert "differs in: seed" in command(f"{TUNE} --seed 1").stderr


def test_it_refuses_too_little_data_and_other_files(tmp_path):
    drawn.write_label_maps(tmp_path / "few", count=8)
    assert "at least 20 validation objects" in command("tune few --out search").stderr
    assert not (tmp_path / "search").exists()
    (tmp_path / "search").mkdir()
    (tmp_path / "search/best.keras").write_text("mine")
    assert "best.keras already exists" in command(f"{TUNE} --overwrite").stderr
