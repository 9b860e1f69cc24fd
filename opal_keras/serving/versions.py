"""The folder that TensorFlow Serving watches: numbered versions, and the server's configuration."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from opal_keras.errors import OpalError
from opal_keras.staging import check_writable, scratch_folder, staged, sweep

if TYPE_CHECKING:
    from opal_keras.models.generator import Generator

DEFAULT_SIZE, MAX_SIZE = 256, 1024

_MODELS_CONFIG = """model_config_list {{
  config {{
    name: {name}
    base_path: {path}
    model_platform: "tensorflow"
  }}
}}
"""
# Padding lets requests with different numbers of boxes share a batch. `padding.py` undoes it.
_BATCHING_CONFIG = """max_batch_size { value: 128 }
batch_timeout_micros { value: 2000 }
max_enqueued_batches { value: 64 }
num_batch_threads { value: 2 }
pad_variable_length_inputs: true
"""


def check_export(out: Path, size: int) -> None:
    """Refuse a folder or a picture size that `export` cannot use."""
    if not isinstance(size, int) or not 16 <= size <= MAX_SIZE:
        raise OpalError(f"The size must be a whole number from 16 to {MAX_SIZE} pixels. Received: {size!r}.")
    check_writable(out)
    if (out / "saved_model.pb").exists():
        raise OpalError(f"{out} is one version. Export to the folder that holds the versions: {out.resolve().parent}.")


def export(model: "Generator", out: str | os.PathLike[str], size: int = DEFAULT_SIZE) -> Path:
    """Write the model as the next numbered SavedModel in `out`, and return that folder. It appears whole or not at all.

    `models.config` and `batching.config` are written beside it unless they exist. On JAX the work is done by a second
    process on TensorFlow, because a server cannot run what JAX exports.

    Args:
        model: An `OpalNet`, or a baseline, which serves no edits.
        out: The folder of versions. Its name is the model's name on the server.
        size: The side of the served label maps.
    """
    import keras
    import numpy as np

    from opal_keras.models.generator import Generator

    folder = Path(out)
    check_export(folder, size)
    if not isinstance(model, Generator):
        raise OpalError(f"Expected a model that generates objects, as from `load_model`. Received: {model!r:.80}.")
    if not all(np.isfinite(weight).all() for weight in model.get_weights()):
        raise OpalError("The model's weights are not finite, so its training diverged. It was not exported.")
    if keras.backend.backend() != "tensorflow":
        return _export_on_tensorflow(model, folder, size)
    from opal_keras.serving.signatures import write_saved_model

    sweep(folder)
    with scratch_folder(folder) as scratch:
        write_saved_model(model, Path(scratch, "version"), size)
        _write_configs(folder)
        return _publish(Path(scratch, "version"), folder)


def _next_version(folder: Path) -> Path:
    return folder / str(1 + max((int(path.name) for path in folder.iterdir() if path.name.isdecimal()), default=0))


def _publish(version: Path, folder: Path) -> Path:
    while True:
        target = _next_version(folder)
        try:
            return version.rename(target)
        except OSError:
            if not target.exists():  # else another export took the number first
                raise


def _write_configs(folder: Path) -> None:
    name = folder.resolve().name
    quoted = {key: json.dumps(text, ensure_ascii=False) for key, text in (("name", name), ("path", f"/models/{name}"))}
    for file, text in (("models.config", _MODELS_CONFIG.format(**quoted)), ("batching.config", _BATCHING_CONFIG)):
        if not os.path.lexists(folder / file):
            with staged(folder / file) as scratch:
                scratch.write_text(text, "utf-8")


def _export_on_tensorflow(model: "Generator", folder: Path, size: int) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(file := Path(scratch, "model.keras"))
        arguments = ["export", f"--model={file}", f"--out={folder}", f"--size={size}"]
        done = subprocess.run([sys.executable, "-m", "opal_keras", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise OpalError(f"The export failed: {done.stderr.strip().rpartition(os.linesep)[2].removeprefix('Error: ')}")
    return folder / Path(done.stdout.strip()).name
