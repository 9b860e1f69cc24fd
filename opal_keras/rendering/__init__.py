"""Layouts as pictures and files. Nothing here needs a backend."""

from opal_keras.rendering.coco import to_coco
from opal_keras.rendering.folder import OutputFolder
from opal_keras.rendering.formats import FORMATS, encode
from opal_keras.rendering.labelling import Labelling
from opal_keras.rendering.rasters import layers, to_gif
from opal_keras.rendering.sheet import contact_sheet, preview
from opal_keras.rendering.svg import to_svg

__all__ = [
    "FORMATS",
    "Labelling",
    "OutputFolder",
    "contact_sheet",
    "encode",
    "layers",
    "preview",
    "to_coco",
    "to_gif",
    "to_svg",
]
