"""The third stage: from the LabelMapVAE's masks, each drawn in its own box, to one object."""

from opal_keras.models.canvas.composing import Composing, Earlier
from opal_keras.models.canvas.denoising import Denoising
from opal_keras.models.canvas.refining import Refining
from opal_keras.models.settings import Settings
from opal_keras.taxonomy import Taxonomy


def canvas_stage(taxonomy: Taxonomy, settings: Settings, earlier: Earlier) -> Composing:
    """The stage that the settings ask for."""
    kind = Refining if settings.refiner_channels else Denoising if settings.denoiser_channels else Composing
    return kind(taxonomy, settings, earlier, name="canvas")
