import json
from dataclasses import replace

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.cli import main
from opal_keras.pipeline.likelihood import CORNER_SCALE, likelihoods, share_out
from tests import drawn
from tests.slotted import by_slot

pytestmark = [pytest.mark.keras, pytest.mark.slow]

VAES_ALONE = {"base": "tiny", "denoiser_channels": 0, "box_prior_depth": 0, "mask_prior_depth": 0, "augment": False}


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    train = drawn.dataset(count=60).split()[0]
    model = opal.OpalNet(train.taxonomy, VAES_ALONE)
    model.compile()
    model.fit(train.batches(16, repeats=8), epochs=5, verbose=0)
    return model


@pytest.fixture(scope="module")
def unseen():
    return list(drawn.dataset(count=40, seed=1))


def swapped(layout, a, b):
    return replace(layout, parts=[replace(p, name={a: b, b: a}.get(p.name, p.name)) for p in layout.parts])


def test_the_least_likely_objects_are_those_with_swapped_labels(model, unseen):
    objects = list(unseen)
    objects[3], objects[20] = swapped(objects[3], "head", "body"), swapped(objects[20], "head", "body")
    objects[45], objects[70] = swapped(objects[45], "head", "torso"), swapped(objects[70], "left_arm", "right_arm")
    scores = model.score(objects)
    assert sorted(np.argsort(scores)[:4]) == [3, 20, 45, 70]
    assert scores[70].least_likely_part in ("left_arm", "right_arm")
    assert scores[3].log_likelihood < model.score([unseen[3]])[0].log_likelihood


def test_neither_many_parts_nor_a_category_is_unlikely(model, unseen):
    values = np.array([score.value for score in model.score(unseen)])
    assert abs(stats.spearmanr(values, [len(layout.parts) for layout in unseen]).statistic) < 0.3
    assert abs(np.median(values[:40]) - np.median(values[40:])) < 0.3


def test_a_log_likelihood_depends_on_the_object_alone(model, unseen):
    shifted = unseen[17].move(range(len(unseen[17].parts)), 0.4, 0.1)
    alone, among = model.score([shifted])[0], model.score(unseen[:20])[17]
    assert alone.log_likelihood == pytest.approx(among.log_likelihood, rel=1e-3)
    assert model.score([]) == []
    with pytest.raises(opal.OpalError, match="list of layouts"):
        model.score(unseen[0])


def test_boxes_alone_are_scored_by_the_box_vae(model, unseen):
    bare = replace(unseen[0], parts=[replace(part, mask=None) for part in unseen[0].parts])
    assert [list(found) for found in likelihoods(model, [bare, unseen[0]], 2)] == [
        ["BoxVAE"],
        ["BoxVAE", "LabelMapVAE"],
    ]


@pytest.mark.parametrize("code_per_part", [True, False])
def test_the_bound_reaches_the_exact_likelihood_of_a_linear_model(code_per_part):
    """x = z + noise, seen through a posterior that is too wide and off centre."""
    x, proposal = np.array([0.5, -1.0, 2.0]), stats.norm(0.3, 1.2)
    codes = proposal.rvs((50_000, 3 if code_per_part else 1), random_state=0)
    shares = share_out(stats.norm(codes).logpdf(x), stats.norm.logpdf(codes) - proposal.logpdf(codes))
    covariance = np.eye(3) + (np.eye(3) if code_per_part else 1)
    assert shares.sum() == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(x), abs=0.03)
    assert shares.argmax() == 0


def test_the_box_bound_agrees_with_plain_sampling_from_the_prior(unseen):
    """With one latent dimension the integral over the code can be taken directly."""
    horse, taxonomy = unseen[0], drawn.dataset(count=60).taxonomy
    keras.utils.set_random_seed(0)
    model = opal.OpalNet(taxonomy, {**VAES_ALONE, "box_latent": 1})
    model.box_vae.encoder.gaussian.log_variance.bias.assign([5.0])  # a wide posterior misses no mode
    slotted, codes = by_slot(horse), np.linspace(-7, 7, 2801, dtype="float32")[:, None]
    objects = {name: np.repeat(slotted[name], len(codes), 0) for name in ("category", "present")}
    decoded = np.asarray(model.box_vae.decode(codes, objects)[1])[:, slotted["present"][0] > 0]
    joint = stats.laplace(decoded, CORNER_SCALE).logpdf(horse.boxes).sum((1, 2)) + stats.norm.logpdf(codes[:, 0])
    bare = replace(horse, parts=[replace(part, mask=None) for part in horse.parts])
    (found,) = likelihoods(model, [bare], samples=300)
    assert found["BoxVAE"].log_likelihood.sum() == pytest.approx(np.logaddexp.reduce(joint) + np.log(0.005), abs=1)


def test_a_model_is_scored_on_the_images_that_it_did_not_train_on(model, tmp_path):
    model.save(tmp_path / "model.keras")
    folder = drawn.write_label_maps(tmp_path / "maps", count=60)
    arguments = ["evaluate", folder, "--model", tmp_path / "model.keras", "--out", tmp_path / "out", "--no-cache"]
    printed = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).output
    result = json.loads((tmp_path / "out/evaluation.json").read_text())
    row, (_, validation, test) = result["samples"]["rows"][evaluation.OVERALL], drawn.dataset(count=60).split()
    assert row["count"] == len(validation) + len(test)
    assert row["measures"]["part_fidelity"]["value"] == 1
    assert row["measures"]["novelty"]["value"] > 0.5
    boxes, masks = result["autoencoders"]["BoxVAE"], result["autoencoders"]["LabelMapVAE"]
    assert 0.4 < boxes["reconstruction_iou"]["boxes"]["value"] < 1
    assert 0.8 < masks["reconstruction_iou"]["masks"]["value"] < 1
    assert 0 < boxes["active_dimensions"] <= boxes["dimensions"] == model.settings.box_latent
    assert "LabelMapVAE" in printed
    assert "LabelMapVAE" in (tmp_path / "out/report.html").read_text("utf-8")

    with pytest.raises(opal.OpalError, match="none that was not trained on"):
        evaluation.evaluate(model, drawn.dataset(count=60).split()[0])
