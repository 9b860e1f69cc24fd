"""Draw the README's picture: the preset's first samples of seed 0, beside the first whole unseen objects.

python docs/images/samples.py pascal-outlines.json label-maps/person car.json
"""

import sys
from pathlib import Path

from PIL import Image

import opal_keras as opal
from opal_keras.rendering import contact_sheet

GENERATED, REAL, SIZE = 9, 3, 96

model = opal.load_model()
data = opal.load_dataset(*sys.argv[1:], taxonomy=model.taxonomy).where(model.default_where)
unseen = data.subset(data.table.has_masks & ~data.seen(model.trained_on))
names = sorted(model.taxonomy.names, key=lambda name: -model.taxonomy[name].objects)
samples = [layout for name in names for layout in model.generate(name, count=GENERATED)]
real = [layout for name in names for layout in unseen.select([name])[:REAL]]
left = contact_sheet(samples, columns=GENERATED, size=SIZE, legend=False, title="Generated, unpicked")
right = contact_sheet(real, columns=REAL, size=SIZE, legend=False, title="Real, unseen")
picture = Image.new("RGB", (left.width + right.width, left.height), "white")
picture.paste(left)
picture.paste(right, (left.width, 0))
picture.quantize(64).save(Path(__file__).with_suffix(".png"), optimize=True)
