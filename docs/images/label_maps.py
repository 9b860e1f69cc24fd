"""Draw the picture of label maps that are edited where they lie. Generated people stand in for a user's maps.

python docs/images/label_maps.py
"""

from pathlib import Path

import numpy as np
from PIL import Image

import opal_keras as opal
from opal_keras.palette import PALETTE

PARTS = "head,torso,upper_arm=2,lower_arm=2,upper_leg,lower_leg=2"

model, rows = opal.load_model(), []
for person, left in zip(model.generate("person", PARTS, count=2), (10, 110), strict=True):
    values = np.pad(person.label_map(180), ((20, 10), (left, 120 - left)))
    layout = opal.Layout.from_label_map(values, person.labels, "person")
    edited = map(model.redraw, (layout.scale("head", 0.7), layout.scale("upper_leg", 1, 0.7)))
    tiles = (PALETTE[each.label_map()] for each in (layout, *edited))
    rows.append(np.hstack([np.pad(tile, ((1, 1), (1, 1), (0, 0)), constant_values=170) for tile in tiles]))
Image.fromarray(np.vstack(rows)).quantize(32).save(Path(__file__).with_suffix(".png"), optimize=True)
