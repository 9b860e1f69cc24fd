"""The share of pixels that `segment` labels rightly, on objects that the model has not seen.

    python recipes/measure_segment.py label-maps/person pascal-outlines.json --categories person,horse [--split test]

The yardstick copies the labels of the training object whose silhouette overlaps most, spread to the nearest pixel.
"""

import click
import numpy as np
from scipy import ndimage

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.evaluation.results import markdown

SIZE = 128


def label_maps(data: opal.Dataset) -> np.ndarray:
    return np.array([layout.label_map(SIZE) for layout in data])


def nearest_labels(silhouettes: np.ndarray, training: np.ndarray) -> np.ndarray:
    asked, known = ((maps > 0).reshape(len(maps), -1).astype("float32") for maps in (silhouettes, training))
    shared = asked @ known.T
    nearest = training[(shared / (asked.sum(1)[:, None] + known.sum(1) - shared)).argmax(1)]
    return np.array([each[tuple(ndimage.distance_transform_edt(each == 0, None, False, True))] for each in nearest])


def accuracy(labels: np.ndarray, truth: np.ndarray) -> float:
    """Each object counts the same, whatever its area."""
    return float(np.mean(((labels == truth) & (truth > 0)).sum((1, 2)) / (truth > 0).sum((1, 2))))


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--model", "path", help="Default: the preset.")
@click.option("--categories", required=True, help="Joined by commas.")
@click.option("--split", type=click.Choice(["validation", "test", "unseen"]), default="validation")
def main(sources: tuple[str, ...], path: str | None, categories: str, split: str) -> None:
    model = opal.load_model(path)
    data = opal.load_dataset(*sources, taxonomy=model.taxonomy)
    rows = [[f"pixels right, {split}", "objects", "segment", "nearest silhouette"]]
    for name in categories.split(","):
        masked = data.subset(data.table.has_masks).select([name])
        truth, training = map(label_maps, evaluation.held_out(masked, model.trained_on, split))
        ours = np.array([model.segment(each > 0, name).label_map() for each in truth])
        shares = (accuracy(labels, truth) for labels in (ours, nearest_labels(truth, training)))
        rows.append([name, str(len(truth)), *(f"{share:.1%}" for share in shares)])
    click.echo(markdown(rows))


if __name__ == "__main__":
    main()
