"""A model without a backend, for the tests of the page. It jitters fixed boxes, and fills them with rounded shapes."""

from dataclasses import replace

import numpy as np

from opal_keras import Layout, OpalError, Part
from opal_keras.taxonomy import ANY, SOME, Attribute, Category, Taxonomy

_LEGS = (-0.4, -0.15, 0.3, 0.55)
BOXES = {
    "car": [(f"back_left_panel_{i}", (i / 9.5 - 1, -0.2, i / 9.5 - 0.9, 0.2)) for i in range(18)],
    "horse": [
        ("body", (-0.5, -0.35, 0.8, 0.25)),
        *(("leg", (x, 0.05, x + 0.16, 0.75)) for x in _LEGS),
        *(("hoof", (x, 0.68, x + 0.16, 0.82)) for x in _LEGS),
        ("tail", (0.7, -0.25, 0.95, 0.3)),
        ("neck", (-0.62, -0.6, -0.3, -0.1)),
        ("head", (-0.92, -0.75, -0.42, -0.4)),
        ("muzzle", (-1, -0.58, -0.8, -0.4)),
        *(("ear", (x, -0.88, x + 0.08, -0.68)) for x in (-0.7, -0.58)),
        *(("eye", (x, -0.64, x + 0.015, -0.625)) for x in (-0.72, -0.66)),
        *(("spot", (x, -0.15, x + 0.15, 0)) for x in (-0.2, 0.1, 0.4)),
    ],
    "person": [
        ("torso", (-0.3, -0.5, 0.3, 0.9)),
        ("head", (-0.2, -1, 0.2, -0.4)),
        ("left_arm", (0.2, -0.3, 0.9, -0.1)),
    ],
}
_ROUNDED = np.uint8((np.abs(np.mgrid[-31.5:32, -31.5:32] / 32) ** 4).sum(0) < 1) * np.uint8(255)


def _category(name, states):
    names = [part for part, _ in BOXES[name]] + ["right_arm"] * (name == "person")
    parts = tuple(dict.fromkeys(names))
    counts = tuple(map(names.count, parts))
    profiles = tuple((counts, indices, True, 1) for indices in states)
    return Category(name, parts, tuple(map(parts.index, names)), part_lists=((counts, 9),), profiles=profiles)


def _but_locked(layout, parts):
    return replace(layout, parts=[old if old.locked else new for old, new in zip(layout.parts, parts, strict=True)])


class StandIn:
    """Its cars are in pieces, and its horses have twenty parts. A redraw changes free masks, in one hidden pixel."""

    taxonomy = Taxonomy(
        (_category("car", [(-1, -1)]), _category("horse", [(1, 0), (2, 1)]), _category("person", [(0, 0), (0, 1)])),
        (Attribute("pose", ("frontal", "left", "right")), Attribute("truncated", ("false", "true"))),
    )

    learns_attributes = True

    def __init__(self):
        self.default_where = {"truncated": "false"}

    def generate(self, category, parts=None, count=1, seed=0, temperature=1.0, where=None):
        category = self.taxonomy[category]
        wanted = dict(zip(category.parts, category.request(parts), strict=True))
        names = [name for name, _ in BOXES[category.name]]
        chosen = [
            Part(name, box, _ROUNDED)
            for i, (name, box) in enumerate(BOXES[category.name])
            if wanted[name] in (ANY, SOME) or names[:i].count(name) < wanted[name]
        ]
        layouts = self.vary(Layout(category.name, chosen, category.parts), temperature, count, seed)
        return [layout.mirror() if (where or {}).get("pose") == "right" else layout for layout in layouts]

    def vary(self, layout, strength=0.3, count=1, seed=0):
        stretches = 1 - 0.25 * strength * np.random.default_rng(seed).random((count, 2))
        return [
            _but_locked(layout, [Part(part.name, part.box * np.tile(stretch, 2), _ROUNDED) for part in layout.parts])
            for stretch in stretches
        ]

    def redraw(self, layout, seed=0):
        masks = [np.array(_ROUNDED if part.mask is None else part.mask) for part in layout.parts]
        for mask in masks:
            mask[0, 0] += 1
        return _but_locked(layout, [replace(part, mask=mask) for part, mask in zip(layout.parts, masks, strict=True)])

    def complete(self, layout, keep, seed=0):
        kept, (varied,) = layout.select(keep), self.vary(layout, seed=seed)
        return replace(layout, parts=[(layout if i in kept else varied).parts[i] for i in range(len(layout.parts))])

    def add_parts(self, layout, parts, seed=0):
        (name,) = parts
        free = [box for other, box in BOXES[layout.category] if other == name][layout.names.count(name) :]
        if not free:
            raise OpalError(f"There is no slot for it. Received: {parts}.")
        return replace(layout, parts=[Part(name, free[0], _ROUNDED), *layout.parts])

    def remove_parts(self, layout, parts):
        return replace(layout, parts=[part for i, part in enumerate(layout.parts) if i not in layout.select(parts)])
