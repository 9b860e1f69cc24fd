"""Export a model for TensorFlow Serving, on either backend.

python recipes/export_for_serving.py saved_models/opal [MODEL.keras]
"""

import sys

import opal_keras as opal
from opal_keras.serving import export

model = opal.load_model(*sys.argv[2:3])
print(export(model, sys.argv[1], size=256))
