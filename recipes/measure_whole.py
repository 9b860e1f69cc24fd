"""Measure how often a model's objects are in one piece, and how real their outlines look.

\b
python recipes/measure_whole.py pascal-outlines.json --model FILE --split validation \\
    --categories bird,cat,cow,dog,horse,sheep,person --request horse:head,body,leg=4,tail \\
    --outlines bird,cat,cow,dog,horse,sheep --where truncated=false,occluded=false
"""

from collections.abc import Sequence

import click
import numpy as np

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.evaluation.frames import in_one_piece
from opal_keras.evaluation.results import markdown, markdown_table

SIZE = 256
DRAWS = {"intact": True, "first draws": False}


def one_piece(layouts: Sequence[opal.Layout]) -> np.ndarray:
    """The share that is strictly one 8-connected piece, and the share whose largest piece has 99% of the pixels."""
    maps = np.array([layout.instance_map(SIZE) for layout in layouts], "uint8")
    return np.array([in_one_piece(maps, share=1).mean(), in_one_piece(maps).mean()])


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--model", "path", help="Default: the preset.")
@click.option("--categories", required=True, help="Those to count pieces of, with the parts left to the model.")
@click.option("--request", "requests", multiple=True, metavar="CATEGORY:PARTS", help="Count these too. Repeatable.")
@click.option("--outlines", required=True, help="The categories whose outlines are compared with real ones, pooled.")
@click.option("--where", help="The attributes of the real objects to compare with.")
@click.option("--split", type=click.Choice(["validation", "test", "unseen"]), default="validation")
@click.option("--count", default=200, help="Objects for each count of pieces.")
@click.option("--seed", default=0)
def main(
    sources: tuple[str, ...],
    path: str | None,
    categories: str,
    requests: tuple[str, ...],
    outlines: str,
    where: str | None,
    split: str,
    count: int,
    seed: int,
) -> None:
    model = opal.load_model(path)

    def shares(category: str, parts: str | None = None) -> np.ndarray:
        drawn = (model.generate(category, parts, count, seed, intact=intact) for intact in DRAWS.values())
        return np.concatenate(list(map(one_piece, drawn)))

    rows = {name: shares(name) for name in categories.split(",")}
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    rows |= {request: shares(*request.split(":", 1)) for request in requests}
    headings = [f"one piece of {count}", *(f"{draws}, {rule}" for draws in DRAWS for rule in ("strictly", "99%"))]
    click.echo(markdown([headings, *([name, *(f"{share:.1%}" for share in row)] for name, row in rows.items())]))

    data = opal.load_dataset(*sources, categories=outlines)
    real, training = evaluation.held_out(data.subset(data.table.has_masks), model.trained_on, split)
    real, alike = real.where(where), training.where(where)
    reference = evaluation.Reference(real, training, seed, outlines=True)
    comparisons = {
        draws: reference.compare(
            layout
            for name, objects in reference.counts.items()
            for layout in model.generate(name, count=objects, seed=seed, intact=intact)
        )
        for draws, intact in DRAWS.items()
    }
    comparisons["real against real"] = evaluation.Reference(real, alike, seed, outlines=True).against_itself()
    pooled = [([name], list(comparison.rows.values())[-1]) for name, comparison in comparisons.items()]
    click.echo("\n" + markdown_table([f"outlines, {split}"], pooled, ["detection", "novelty"]))


if __name__ == "__main__":
    main()
