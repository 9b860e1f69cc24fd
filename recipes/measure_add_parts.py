"""Remove a part from each held-out object, add it back, and compare the new box and its contact with the real one.

    python recipes/measure_add_parts.py label-maps car.json [--model FILE] [--split test]

The yardstick is the part's mean box and mean mask over the training objects.
"""

from collections import defaultdict
from dataclasses import replace

import click
import cv2
import numpy as np

import opal_keras as opal
from opal_keras.ops.geometry import iou


def touches(layout: opal.Layout, part: opal.Part) -> bool:
    """Whether the part borders on another in the 128-pixel map."""
    instances = layout.instance_map(128)
    own = instances == layout.parts.index(part) + 1
    return bool((instances[cv2.dilate(own.view("uint8"), np.ones((3, 3))) > own] > 0).any())


def mean_parts(train: opal.Dataset) -> dict[tuple[str, str], opal.Part]:
    found = defaultdict(list)
    for layout in train:
        for part in layout.parts:
            found[layout.category, part.name].append(part)
    return {
        key: opal.Part(key[1], np.mean([p.box for p in parts], 0), np.mean([p.mask for p in parts], 0).astype("uint8"))
        for key, parts in found.items()
    }


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--model", "path", help="Default: the preset.")
@click.option("--split", type=click.Choice(["validation", "test"]), default="test")
def main(sources: tuple[str, ...], path: str | None, split: str) -> None:
    model = opal.load_model(path)
    train, validation, test = opal.load_dataset(*sources, taxonomy=model.taxonomy).split()
    means, random, rows = mean_parts(train), np.random.default_rng(0), defaultdict(list)
    for seed, layout in enumerate(test if split == "test" else validation):
        index = int(random.integers(len(layout.parts)))
        real = layout.parts[index]
        if len(layout.parts) == 1 or (layout.category, real.name) not in means:
            continue
        fewer = model.remove_parts(layout, index)
        added = model.add_parts(fewer, [f"{real.name}={layout.names.count(real.name)}"], seed=seed)
        (new,) = set(added.parts) - set(fewer.parts)
        mean = means[layout.category, real.name]
        with_mean = replace(layout, parts=(*layout.parts[:index], mean, *layout.parts[index + 1 :]))
        for name, whole, part in (("real", layout, real), ("add_parts", added, new), ("mean box", with_mean, mean)):
            overlap = float(iou(*np.array([part.box, real.box], "float32")))
            rows[name].append((overlap, touches(whole, part)))
    click.echo("| new part | objects | box IoU | touches the object |\n|---|---|---|---|")
    for name, results in rows.items():
        overlap, contact = np.mean(results, axis=0)
        click.echo(f"| {name} | {len(results)} | {overlap:.2f} | {contact:.0%} |")


if __name__ == "__main__":
    main()
