"""Train on all devices of one machine, or with JAX of several. Each takes a share of every batch.

python recipes/several_devices.py DATA mine.keras                          # all GPUs
python recipes/several_devices.py DATA mine.keras --virtual 2              # two pretend devices, to try it out
python recipes/several_devices.py DATA mine.keras --cluster IP:PORT 2 RANK # on each of two machines
"""

import argparse
import json

import keras

import opal_keras as opal
from opal_keras import training
from opal_keras.training import devices

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("out")
parser.add_argument("--virtual", type=int)
parser.add_argument("--cluster", nargs=3, metavar=("IP:PORT", "MACHINES", "RANK"))
parser.add_argument("--epochs", type=int)
parser.add_argument("--config", type=json.loads, default={})
options = parser.parse_args()

# The devices are settled before the backend computes anything.
if options.virtual and keras.backend.backend() == "jax":
    import jax

    jax.config.update("jax_num_cpu_devices", options.virtual)
elif options.virtual:
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * options.virtual)
if options.cluster:
    devices.join(options.cluster[0], machines=int(options.cluster[1]), rank=int(options.cluster[2]))

train, validation, _ = opal.load_dataset(options.data).split()
model = training.new_model(train.taxonomy, options.config)
history = training.train(model, train, validation, out=options.out, epochs=options.epochs)
print(json.dumps(history))
