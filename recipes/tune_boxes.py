"""Search the BoxVAE's settings with a stock keras-tuner, judged by its samples.

python recipes/tune_boxes.py DATA search/ [--trials N] [--epochs N] [--config JSON]
"""

import argparse
import json

import keras_tuner

import opal_keras as opal
from opal_keras.tuning import OBJECTIVE, BoxVAEHyperModel

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("out")
parser.add_argument("--trials", type=int, default=20)
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--config", type=json.loads, default={})
options = parser.parse_args()

train, validation, _ = opal.load_dataset(options.data).split()
hypermodel = BoxVAEHyperModel(train.taxonomy, options.config, search=["box_kl", "box_latent", "learning_rate"])
tuner = keras_tuner.BayesianOptimization(hypermodel, OBJECTIVE, options.trials, directory=options.out, seed=1)
tuner.search(train, validation_data=validation, epochs=options.epochs, verbose=0)
tuner.results_summary(3)
