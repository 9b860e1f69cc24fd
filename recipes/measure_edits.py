"""How often edits keep a model's own objects in one piece at 256 pixels, and leave their other parts alone.

    python recipes/measure_edits.py [--model FILE] [--categories cow,dog] [--count 100]

Only objects that start in one piece are edited. Where a category has no part called head, leg or tail, the head is an
object's largest part after the body, the leg the next largest, and the tail its smallest.
"""

from collections import defaultdict

import click
import numpy as np

import opal_keras as opal
from opal_keras.painting import count_pieces

SPECK = 0.25  # a new part with less than this share of its kind's median area is a speck
SAME = 0.97  # the IoU from which a mask is the one that it was
COLUMNS = "head x0.6", "head x2", "body x0.7", "complete", "new tail", "head after 5 edits"


def is_whole(layout: opal.Layout) -> bool:
    return count_pieces(layout.instance_map(256)) == 1


def areas(layout: opal.Layout) -> np.ndarray:
    """What shows of each part, in the units of the boxes."""
    left, _, right, _ = layout.frame
    return np.bincount(layout.instance_map(256).ravel())[1:] * ((right - left) / 256) ** 2


def roles(layout: opal.Layout) -> tuple[int, int, int, int]:
    """The positions of the body, the head, a leg and the tail."""

    def find(names: tuple[str, ...], otherwise: int) -> int:
        return next((i for i, name in enumerate(layout.names) if name in names), otherwise)

    by_size = np.argsort(-areas(layout)).tolist()
    body = find(("body", "torso"), by_size[0])
    head = find(("head",), next(i for i in by_size if i != body))
    rest = [i for i in by_size if i not in (body, head)]
    return body, head, find(("leg", "lower_leg"), rest[0]), find(("tail",), rest[-1])


def measure(model: "opal.OpalNet", layout: opal.Layout, usual_area: dict[str, float], seed: int) -> list[bool]:
    """Whether the object passes each of `COLUMNS`."""
    body, head, leg, tail = roles(layout)
    scaled = layout.scale(head, 0.6), layout.scale(head, 2), layout.scale(body, 0.7, 1)
    results = [is_whole(model.redraw(each, seed=seed)) for each in scaled]
    results.append(is_whole(model.complete(layout, keep=[head, body], seed=seed)))

    name, fewer = layout.names[tail], model.remove_parts(layout, tail)
    added = model.add_parts(fewer, [f"{name}={layout.names.count(name)}"], seed=seed)
    new = min(added.instances(name), key=lambda i: added.parts[i].box in {part.box for part in fewer.parts})
    attached = count_pieces(added.instance_map(256)) <= count_pieces(fewer.instance_map(256))
    results.append(attached and areas(added)[new] >= SPECK * usual_area[name])

    edited = layout
    for step, factor in enumerate((1.2, 0.8, 1.3, 0.85, 1.1)):
        edited = model.redraw(edited.scale(leg, factor), seed=seed + step)
    before, after = (each.parts[head].mask > 127 for each in (layout, edited))
    return [*results, np.sum(before & after) >= SAME * np.sum(before | after)]


def row(name: str, results: list[list[bool]]) -> str:
    shares = [f"{share:.0%}" for share in np.mean(results, axis=0)] if results else ["-"] * len(COLUMNS)
    return f"| {name} | {len(results)} | {' | '.join(shares)} |"


@click.command(help=__doc__)
@click.option("--model", "path", help="Default: the preset.")
@click.option("--categories", help="Joined by commas. Default: all that have masks.")
@click.option("--count", type=click.IntRange(1), default=100, help="Objects drawn of each category.")
@click.option("--seed", type=int, default=0)
def main(path: str | None, categories: str | None, count: int, seed: int) -> None:
    model, everything = opal.load_model(path), []
    click.echo(f"| category | objects | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 2)}")
    for category in categories.split(",") if categories else [c.name for c in model.taxonomy if c.has_masks]:
        layouts, found = model.generate(category, count=count, seed=seed), defaultdict(list)
        for layout in layouts:
            for name, area in zip(layout.names, areas(layout), strict=True):
                found[name].append(area)
        usual_area = {name: float(np.median(values)) for name, values in found.items()}
        whole = [layout for layout in layouts if len(layout.parts) > 2 and is_whole(layout)]
        results = [measure(model, layout, usual_area, seed + 1 + i) for i, layout in enumerate(whole)]
        click.echo(row(category, results))
        everything += results
    click.echo(row("all", everything))


if __name__ == "__main__":
    main()
