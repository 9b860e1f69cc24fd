"""Score the masks that are inferred from an outline and part boxes, on objects whose true masks are known.

python recipes/measure_inferred_masks.py label-maps/ Annotations_Part/ --split validation
"""

from collections import defaultdict
from collections.abc import Iterator

import click
import numpy as np

from opal_keras.data import AnnotatedObject, AnnotatedPart, read_objects
from opal_keras.data.preparation.contact import overlap, reach_of
from opal_keras.data.preparation.instances import separate
from opal_keras.data.preparation.outlines import infer_masks
from opal_keras.data.splitting import assign_splits

SPLITS = ("train", "validation", "test")


def ious(annotated: AnnotatedObject) -> Iterator[float]:
    """For each part instance, the IoU of its true mask and the one inferred without it."""
    truth = [piece for part in annotated.parts for piece in separate(part, annotated.parts, reach_of(annotated))]
    silhouette = annotated.label_map([part.name for part in annotated.parts]) > 0
    outline = AnnotatedPart(annotated.category, annotated.box, silhouette)
    inferred = infer_masks(outline, [AnnotatedPart(part.name, part.box) for part in truth])
    for true, guess in zip(truth, inferred, strict=False):
        shared = overlap(true, guess)
        yield shared / (true.area + guess.area - shared)


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--split", type=click.Choice([*SPLITS, "all"]), default="validation")
def main(sources: tuple[str, ...], split: str) -> None:
    scores = defaultdict(list)
    for annotated in read_objects(*sources):
        side = SPLITS[assign_splits([annotated.source], seed=0)[0]]
        if annotated.has_masks and not annotated.inferred and split in (side, "all"):
            scores[annotated.category].append(list(ious(annotated)))
    click.echo("| category | objects | parts | mean part IoU |\n|---|---|---|---|")
    everything = [one for objects in scores.values() for one in objects]
    for name, objects in [*sorted(scores.items()), ("all", everything)]:
        parts = [iou for one in objects for iou in one]
        click.echo(f"| {name} | {len(objects):,} | {len(parts):,} | {np.mean(parts):.3f} |")


if __name__ == "__main__":
    main()
