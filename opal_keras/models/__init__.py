"""The Keras models."""

from opal_keras.engine.schedule import Annealing
from opal_keras.models.boxes.box_vae import BoxVAE
from opal_keras.models.loading import load_model
from opal_keras.models.masks.label_map_vae import LabelMapVAE
from opal_keras.models.opal_net import OpalNet
from opal_keras.models.settings import Settings

__all__ = ["Annealing", "BoxVAE", "LabelMapVAE", "OpalNet", "Settings", "load_model"]
