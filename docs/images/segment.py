"""Draw the picture of docs/segment.md, from the first whole people and horses of the test split.

python docs/images/segment.py pascal-outlines.json label-maps/person
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import opal_keras as opal
from opal_keras.palette import PALETTE

SIZE, EACH = 120, 4

model, columns = opal.load_model(), []
test = opal.load_dataset(*sys.argv[1:], taxonomy=model.taxonomy).split()[2].where(model.default_where)
for name in ("person", "horse"):
    for real in test.subset(test.table.has_masks).select([name])[:EACH]:
        mask = real.label_map(SIZE) > 0
        tiles = [np.where(mask[..., None], 60, PALETTE[0]).astype("uint8")]
        tiles += [PALETTE[layout.label_map()] for layout in model.segment(mask, name, count=2)]
        columns.append(np.vstack([np.pad(tile, ((4, 4), (4, 4), (0, 0)), constant_values=255) for tile in tiles]))
Image.fromarray(np.hstack(columns)).quantize(32).save(Path(__file__).with_suffix(".png"), optimize=True)
