"""Sharpen a finished model's outlines against discriminators, as the preset's were. It wants a GPU.

    opal train label-maps car.json --config large --out first.keras
    python recipes/train_preset.py first.keras label-maps car.json --out opal.keras

The first model's outlines are too smooth, and an adversarial run leaves them ragged, each run in its own way. The mean
of their weights keeps what the runs agree on. If this is stopped, the same command carries on.
"""

import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import click
import keras
import numpy as np

import opal_keras as opal
from opal_keras import training
from opal_keras.models import Settings
from opal_keras.staging import staged
from opal_keras.training.plan import training_splits

ADVERSARIAL = {
    "adversarial_weight": 0.15,
    "learning_rate": 6e-4,
    "contact_weight": 3e-3,
    "kl_ramp": 1,
    "canvas_every": 1,
}


def generating_weights(model: opal.OpalNet) -> list[keras.Variable]:
    return [*model.box_vae.weights, *model.label_map_vae.weights, *model.canvas.refiner.weights]


def with_weights(like: opal.OpalNet, settings: Settings, values: list[np.ndarray]) -> opal.OpalNet:
    model = opal.OpalNet(like.taxonomy, settings)
    for weight, value in zip(generating_weights(model), values, strict=True):
        weight.assign(value)
    model.trained_on = like.trained_on
    return model


def save_small(model: opal.OpalNet, path: Path) -> None:
    """Weights that are rounded to 16 bits compress to little over half."""
    model.set_weights([weight.astype("float16").astype("float32") for weight in model.get_weights()])
    with tempfile.TemporaryDirectory() as folder, staged(path) as scratch:
        model.save(plain := Path(folder, "plain.keras"))
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as target:
            for name in source.namelist():
                target.writestr(name, source.read(name))


@click.command(help=__doc__)
@click.argument("start", type=click.Path(exists=True))
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--runs", default=3, help="Adversarial runs, each saved beside --out.")
@click.option("--minutes", default=1.0, help="Of each run.")
@click.option("--batch-size", default=128)
@click.option("--share", default=0.65, help="The runs' share in the mean.")
@click.option("--out", type=click.Path(path_type=Path), required=True)
def main(start: str, sources: tuple[str, ...], runs: int, share: float, out: Path, **length: float) -> None:
    first = opal.load_model(start)
    train, validation = training_splits(opal.load_dataset(*sources, taxonomy=first.taxonomy))
    before = [weight.numpy() for weight in generating_weights(first)]
    mean = [(1 - share) * value for value in before]
    for seed in range(1, runs + 1):
        path = out.with_suffix(f".{seed}.keras")
        if not path.exists():
            keras.utils.set_random_seed(seed)
            model = with_weights(first, replace(first.settings, **ADVERSARIAL), before)
            training.train(model, train, validation, out=path, seed=seed, **length)
        model = opal.load_model(path)
        for total, weight in zip(mean, generating_weights(model), strict=True):
            total += share / runs * weight.numpy()
    save_small(with_weights(model, first.settings, mean), out)


if __name__ == "__main__":
    main()
