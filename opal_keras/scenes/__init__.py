"""Pictures of several objects, as training sets for segmentation. Nothing here needs a backend of its own."""

from opal_keras.scenes.folder import SceneFolder
from opal_keras.scenes.scene import Placement, Scene
from opal_keras.scenes.sequence import Scenes

__all__ = ["Placement", "Scene", "SceneFolder", "Scenes"]
