"""The paper's two editing figures: caricatures from edited boxes, and parts added by name.

    python recipes/editing_figures.py --out figures
    python recipes/editing_figures.py --out figures --data label-maps/    # add parts to real test objects

Each column is the first object of a category, or its first that can be given a part. None is picked for its looks.
"""

import argparse
from pathlib import Path

from PIL import Image, ImageDraw

import opal_keras as opal
from opal_keras.rendering import preview
from opal_keras.rendering.sheet import font

SIZE, GAP, MARGIN, TOP = 160, 16, 110, 36


def by_size(layout: opal.Layout) -> list[str]:
    """The names of the object's parts, from the largest boxes to the smallest."""
    areas = (layout.boxes[:, 2:] - layout.boxes[:, :2]).prod(axis=1)
    return sorted(dict.fromkeys(layout.names), key=lambda name: -areas[layout.select(name)].max())


def caricature(model: opal.OpalNet, layout: opal.Layout, seed: int) -> tuple[str, list[Image.Image]]:
    """Enlarge the head, or else the second largest part, and draw the masks for those boxes."""
    part = "head" if "head" in layout.names else by_size(layout)[:2][-1]
    edited = layout.scale(part, 1.8, 1.5)
    boxes = opal.Layout(edited.category, tuple(opal.Part(p.name, p.box) for p in edited.parts), edited.labels)
    return f"larger {part}", [preview(x, SIZE) for x in (layout, boxes, model.redraw(edited, seed=seed))]


def addition(model: opal.OpalNet, layouts: list[opal.Layout], seed: int) -> tuple[str, list[Image.Image]]:
    """Give the first object that lacks a part that part. If none does, the first loses its smallest beforehand."""
    parts = model.taxonomy[layouts[0].category].parts
    lacking = ((layout, part) for layout in layouts for part in parts if part not in layout.names)
    smallest = by_size(layouts[0])[-1]
    before, part = next(lacking, None) or (model.remove_parts(layouts[0], smallest), smallest)
    return f"+ {part}", [preview(x, SIZE) for x in (before, model.add_parts(before, [part], seed=seed))]


def figure(rows: list[str], columns: dict[str, tuple[str, list[Image.Image]]]) -> Image.Image:
    """A table of pictures with a heading for each row and column."""
    pitch = SIZE + GAP
    picture = Image.new("RGB", (MARGIN + len(columns) * pitch, TOP + GAP + len(rows) * pitch), "white")
    draw = ImageDraw.Draw(picture)
    for y, name in enumerate(rows):
        draw.text((GAP, TOP + GAP + y * pitch + SIZE / 2), name, "black", font(bold=True), anchor="lm")
    for x, (category, (edit, pictures)) in enumerate(columns.items()):
        draw.text((MARGIN + x * pitch + SIZE / 2, 8), f"{category}\n{edit}", "black", font(), "ma", align="center")
        for y, cell in enumerate(pictures):
            picture.paste(cell, (MARGIN + x * pitch, TOP + GAP + y * pitch))
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the folder for caricatures.png and added_parts.png")
    parser.add_argument("--model", help="a .keras file, instead of the pretrained model")
    parser.add_argument("--data", help="real objects, whose test split gets the parts, instead of generated ones")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--overwrite", action="store_true")
    args = parser.parse_args()
    paths = [args.out / "caricatures.png", args.out / "added_parts.png"]
    if not args.overwrite and any(path.exists() for path in paths):
        parser.error(f"{args.out} already holds these figures. Use --overwrite to replace them.")

    model = opal.load_model(args.model)
    names = [category.name for category in model.taxonomy if len(category.parts) > 1]
    objects = {name: model.generate(name, count=16, seed=args.seed) for name in names}
    caricatures = {name: caricature(model, layouts[0], args.seed) for name, layouts in objects.items()}
    if args.data:
        _, _, test = opal.load_dataset(args.data, taxonomy=model.taxonomy).split()
        objects = {name: [layout for layout in test if layout.category == name] for name in names}
    additions = {name: addition(model, layouts, args.seed) for name, layouts in objects.items() if layouts}

    args.out.mkdir(parents=True, exist_ok=True)
    figure(["generated", "new boxes", "redrawn"], caricatures).save(paths[0])
    figure(["real" if args.data else "generated", "added"], additions).save(paths[1])
    print(f"Wrote {paths[0]} and {paths[1]}")


if __name__ == "__main__":
    main()
