"""Draw the picture of docs/scenes.md: the preset's first scenes of seed 0, each as its three maps.

python docs/images/scenes.py
"""

from pathlib import Path

from PIL import Image, ImageDraw

import opal_keras as opal
from opal_keras.palette import PALETTE
from opal_keras.rendering.sheet import font
from opal_keras.scenes import Scenes

COUNT, WIDTH, HEIGHT, GAP, TITLE = 4, 320, 180, 8, 28

picture = Image.new("RGB", (3 * (WIDTH + GAP) + GAP, COUNT * (HEIGHT + GAP) + TITLE), "#e9ebef")
for row, scene in enumerate(Scenes(opal.load_model(), "horse,person,car", count=COUNT)):
    for column, (name, values) in enumerate(scene.maps().items()):
        left = GAP + column * (WIDTH + GAP)
        picture.paste(Image.fromarray(PALETTE[values]).reduce(2), (left, TITLE + row * (HEIGHT + GAP)))
        if row == 0:
            ImageDraw.Draw(picture).text((left, 6), f"{name}/", "#23262d", font(14, bold=True))
picture.save(Path(__file__).with_suffix(".png"), optimize=True)
