"""Train as `opal train` does. Stop it in any way, run it again, and it ends with the same model.

python recipes/resumable_training.py DATA mine.keras [--epochs N] [--config JSON]
"""

import argparse
import json

import opal_keras as opal
from opal_keras import training

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("out")
parser.add_argument("--epochs", type=int)
parser.add_argument("--config", type=json.loads, default={})
options = parser.parse_args()

train, validation, _ = opal.load_dataset(options.data).split()
model = training.new_model(train.taxonomy, options.config, seed=0)
history = training.train(model, train, validation, out=options.out, epochs=options.epochs, seed=0)
print(json.dumps(history))
