"""Answer pickled requests from a SavedModel in a graph session, as a server does, without Keras or this package."""

import pickle
import sys
from pathlib import Path

sys.modules["keras"] = sys.modules["tf_keras"] = sys.modules["opal_keras"] = None

import tensorflow as tf  # noqa: E402

sessions = {}
for line in sys.stdin:
    path = Path(line.strip())
    version, name, inputs = pickle.loads(path.read_bytes())
    if version not in sessions:
        session = tf.compat.v1.Session(graph=tf.Graph())
        sessions[version] = session, tf.compat.v1.saved_model.load(session, ["serve"], version).signature_def
    session, signatures = sessions[version]
    feeds = {spec.name: inputs[key] for key, spec in signatures[name].inputs.items()}
    reply = session.run({key: spec.name for key, spec in signatures[name].outputs.items()}, feeds)
    path.write_bytes(pickle.dumps(reply))
    print("answered", flush=True)
