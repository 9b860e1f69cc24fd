"""Do variations of a few real objects help another network to learn? It labels the parts of silhouettes.

    python recipes/synthetic_data.py label-maps/person [--objects 50] [--split test]

The generator is trained from scratch on those objects alone. Every network takes the same number of steps, and is
scored on real objects that neither saw. Where there are variations, they fill half of each batch.
"""

import itertools
from collections.abc import Iterator

import click
import cv2
import keras
import numpy as np
from keras import layers

import opal_keras as opal
from opal_keras.evaluation.results import markdown
from opal_keras.models import Annealing

SIZE, BATCH = 64, 16
TURN, STRETCH, SHIFT = 15, 0.15, 3  # of the plain warps: degrees, a share, and pixels


def label_maps(layouts: list[opal.Layout]) -> np.ndarray:
    """`[objects, as it is and mirrored, SIZE, SIZE]`."""
    return np.array([[each.label_map(SIZE), each.mirror().label_map(SIZE)] for each in layouts])


def warped(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    matrix = cv2.getRotationMatrix2D((0, 0), random.uniform(-TURN, TURN), 1)
    matrix[:, :2] *= 1 + random.uniform(-STRETCH, STRETCH / 3, 2)
    matrix[:, 2] = SIZE / 2 * (1 - matrix[:, :2].sum(1)) + random.uniform(-SHIFT, SHIFT, 2)
    return cv2.warpAffine(values, matrix, (SIZE, SIZE), flags=cv2.INTER_NEAREST)


def batches(sets: list[np.ndarray], plain: bool, seed: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Silhouettes, labels and weights, drawn from the sets in turn. `plain` flips and warps them."""
    random, turns = np.random.default_rng(seed), itertools.cycle(sets)
    while True:
        pairs = [random.choice(next(turns)) for _ in range(BATCH)]
        maps = np.array([warped(random.choice(pair), random) if plain else pair[0] for pair in pairs])
        yield (inside := np.float32(maps > 0))[..., None], maps, inside


def u_net(labels: int) -> keras.Model:
    x = silhouette = keras.Input((SIZE, SIZE, 1))
    skips = []
    for width in (16, 32, 48, 64):
        skips.append(x)
        x = layers.Conv2D(width, 3, 2, "same", activation="relu")(x)
        x = layers.Conv2D(width, 3, 1, "same", activation="relu")(x)
    for width, skip in zip((48, 32, 16), skips[:0:-1], strict=True):
        x = layers.Conv2D(width, 3, 1, "same", activation="relu")(layers.concatenate([layers.UpSampling2D()(x), skip]))
    return keras.Model(silhouette, layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(labels + 1, 1)(x)))


def score(network: keras.Model, truth: np.ndarray) -> tuple[float, float]:
    """The share of the objects' pixels that are right, and the mean IoU of the parts."""
    inside = truth > 0
    labels = 1 + network.predict(np.float32(inside)[..., None], verbose=0)[..., 1:].argmax(-1)[inside]
    truth = truth[inside]
    overlaps = [np.sum((labels == i) & (truth == i)) / np.sum((labels == i) | (truth == i)) for i in np.unique(truth)]
    return float(np.mean(labels == truth)), float(np.mean(overlaps))


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True))
@click.option("--objects", default=50, show_default=True, help="Real objects to learn from.")
@click.option("--minutes", default=5.0, show_default=True, help="The generator's training time.")
@click.option("--config", default="default", show_default=True, help="The generator's settings.")
@click.option("--variations", default=20, show_default=True, help="For each real object.")
@click.option("--strength", default=0.5, show_default=True)
@click.option("--steps", default=1000, show_default=True, help="For each network.")
@click.option("--seeds", default=2, show_default=True, help="Networks for each row.")
@click.option("--split", type=click.Choice(["validation", "test"]), default="validation")
def main(
    source: str,
    objects: int,
    minutes: float,
    config: str,
    variations: int,
    strength: float,
    steps: int,
    seeds: int,
    split: str,
) -> None:
    train, validation, test = opal.load_dataset(source).split()
    # A taxonomy holds statistics of its objects, so the generator's is learned again from the few.
    few = opal.Dataset.from_layouts(list(train.subset(np.random.default_rng(0).permutation(len(train))[:objects])))
    keras.utils.set_random_seed(0)
    generator = opal.OpalNet(few.taxonomy, config)
    generator.compile()
    generator.fit(
        few.batches(32, augment=True, repeats=16), epochs=10**6, callbacks=[Annealing(60 * minutes)], verbose=0
    )

    labels = train.taxonomy[0].parts
    real = [opal.Layout(each.category, each.parts, labels) for each in few]
    varied = [one for seed, each in enumerate(real) for one in generator.vary(each, strength, variations, seed)]
    few_maps, varied_maps = label_maps(real), label_maps(varied)
    truth = label_maps(list(test if split == "test" else validation))[:, 0]

    rows = [[f"trained on; scored on {len(truth)} objects, {split}", "pixels right", "mean IoU"]]
    arms = {
        f"{len(few)} real objects": ([few_maps], False),
        "with variations": ([few_maps, varied_maps], False),
        "with flips and warps": ([few_maps], True),
        "with both": ([few_maps, varied_maps], True),
    }
    for name, (sets, plain) in arms.items():
        scores = []
        for seed in range(seeds):
            keras.utils.set_random_seed(seed)
            network, rate = u_net(len(labels)), keras.optimizers.schedules.CosineDecay(3e-3, steps)
            network.compile(keras.optimizers.Adam(rate), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
            network.fit(batches(sets, plain, seed), steps_per_epoch=steps, shuffle=False, verbose=0)
            scores.append(score(network, truth))
        rows.append([name, *(f"{x.mean():.1%} ({x.min():.1%} to {x.max():.1%})" for x in np.transpose(scores))])
    click.echo(markdown(rows))


if __name__ == "__main__":
    main()
