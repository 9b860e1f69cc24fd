"""Toy horses and people, drawn as label maps, so that tests need no data."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import savemat

from opal_keras.data import Dataset

LABELS = {
    "horse": ("body", "head", "leg", "tail"),
    "person": ("head", "left_arm", "leg", "right_arm", "torso"),
}
SIZE = 128


def _draw_horse(draw, value, rng):
    """Faces left, on two to four legs; one in four has no tail."""
    x0, x1, y0, y1 = rng.uniform(32, 40), rng.uniform(92, 104), rng.uniform(40, 48), rng.uniform(70, 78)
    legs, foot = rng.choice([2, 3, 4, 4]), rng.uniform(100, 120)
    for x in np.linspace(x0 + 8, x1 - 8, legs) + rng.uniform(-1, 1, legs):
        draw.rectangle((x - 3, y1 - 10, x + 3, foot + rng.uniform(-4, 4)), value("leg"))
    if rng.random() < 0.75:
        draw.line((x1 - 4, y0 + 10, x1 + rng.uniform(10, 20), y0 + rng.uniform(20, 40)), value("tail"), 7)
    draw.rounded_rectangle((x0, y0, x1, y1), 10, value("body"))
    draw.ellipse((x0 - rng.uniform(18, 28), y0 - rng.uniform(14, 26), x0 + 10, y0 + 10), value("head"))


def _draw_person(draw, value, rng):
    """Faces us, so the left arm is on our right; one in five is cut off at the waist."""
    half, y0, y1 = rng.uniform(12, 17), rng.uniform(30, 36), rng.uniform(70, 80)
    whole = rng.random() < 0.8
    for side, arm in ((1, "left_arm"), (-1, "right_arm")):
        hand = 64 + side * (half + rng.uniform(14, 30)), y0 + rng.uniform(0, 36)
        draw.line((64 + side * (half - 3), y0 + 7, *hand), value(arm), 8)
        if whole:
            draw.line((64 + side * 7, y1 - 4, 64 + side * rng.uniform(8, 20), rng.uniform(110, 124)), value("leg"), 9)
    draw.rounded_rectangle((64 - half, y0, 64 + half, y1), 5, value("torso"))
    radius = rng.uniform(9, 13)
    draw.ellipse((64 - radius, y0 + 3 - 2 * radius, 64 + radius, y0 + 3), value("head"))


def label_map(category, index=0, seed=0):
    """`[128, 128]` `uint8`, in which `LABELS[category][i]` has the value `i + 1`."""
    image = Image.new("L", (SIZE, SIZE))
    rng = np.random.default_rng([seed, index, list(LABELS).index(category)])
    paint = _draw_horse if category == "horse" else _draw_person
    paint(ImageDraw.Draw(image), lambda part: LABELS[category].index(part) + 1, rng)
    return np.array(image)


@cache
def dataset(count=24, seed=0, categories=tuple(LABELS)):
    """`count` objects of each category: the same that `write_label_maps` writes, in the same splits."""
    objects = [(category, index) for category in categories for index in range(count)]
    return Dataset.from_masks(
        [category for category, _ in objects],
        [label_map(category, index, seed) for category, index in objects],
        [LABELS[category] for category, _ in objects],
        sources=[_image_name(category, index, seed) for category, index in objects],
    )


def _image_name(category, index, seed):
    return f"{category}_{seed:04}_{index:04}"


def write_label_maps(folder, count=24, seed=0, categories=tuple(LABELS)):
    """Write `folder/CATEGORY/` with `count` maps and labels.txt for each category, and return `folder`."""
    for category in categories:
        Path(folder, category).mkdir(parents=True, exist_ok=True)
        Path(folder, category, "labels.txt").write_text("\n".join(["background", *LABELS[category], ""]))
        for index in range(count):
            name = f"{_image_name(category, index, seed)}.png"
            Image.fromarray(label_map(category, index, seed)).save(Path(folder, category, name))
    return Path(folder)


def rectangle(x0, y0, x1, y1, size=(60, 80)):
    """A `uint8` mask of `size` (height, width) with one filled box."""
    mask = np.zeros(size, "uint8")
    mask[y0:y1, x0:x1] = 1
    return mask


def write_mat(path, objects):
    """Write a PASCAL-Part file from `(class, mask, {part name: mask})` for each object."""
    entries = np.zeros((1, len(objects)), [(field, object) for field in ("class", "class_ind", "mask", "parts")])
    for i, (category, mask, parts) in enumerate(objects):
        rows = np.zeros((1, len(parts)), [("part_name", object), ("mask", object)])
        for j, part in enumerate(parts.items()):
            rows[0, j] = part
        entries[0, i] = category, 1, mask, rows if parts else np.zeros((0, 0))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"anno": {"imname": Path(path).stem, "objects": entries}}, do_compression=True)
    return Path(path)


def write_pascal_part(folder, count=24, seed=0):
    """Write `count` PASCAL-Part files with one person each, and return `folder`."""
    for index in range(count):
        values = label_map("person", index, seed)
        head, left_arm, legs, right_arm, torso = (np.uint8(values == value) for value in range(1, 6))
        right = rectangle(0, 0, SIZE // 2, SIZE, values.shape)
        parts = {"head": head, "torso": torso, "luarm": left_arm, "ruarm": right_arm}
        if legs.any():
            parts |= {"luleg": legs * (1 - right), "ruleg": legs * right}
        write_mat(Path(folder, f"2008_{index:06}.mat"), [("person", np.uint8(values > 0), parts)])
    return Path(folder)
