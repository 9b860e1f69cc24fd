"""Find and read a `.keras` file without a backend, so that a wrong path or name is reported at once."""

import json
import os
import zipfile
import zlib
from pathlib import Path

from opal_keras.errors import OpalError
from opal_keras.saving.migrations import model_config
from opal_keras.taxonomy import Taxonomy

MAX_CONFIG_BYTES = 256 << 20


def model_path(path: str | os.PathLike[str] | None = None) -> Path:
    """`path`, or the preset: kept once, in the repository's `saved_models/`, which a wheel puts in the package."""
    if path is not None:
        return Path(path)
    package = Path(__file__).parents[1]
    installed = package / "saved_models"
    return (installed if installed.is_dir() else package.parent / "saved_models") / "opal.keras"


def read_taxonomy(path: str | os.PathLike[str] | None = None) -> Taxonomy:
    """The taxonomy of a saved model, or of the preset."""
    file = model_path(path)
    if not file.is_file():
        raise OpalError(f"The model {file} {'is a folder, not a .keras file' if file.is_dir() else 'does not exist'}.")
    try:
        with zipfile.ZipFile(file) as archive, archive.open("config.json") as entry:
            config = json.loads(entry.read(MAX_CONFIG_BYTES))["config"]
        return Taxonomy.from_dict(model_config(config)["taxonomy"])
    except OpalError as error:
        raise OpalError(f"Cannot read the model {file}: {error}") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise OpalError(f"Cannot read the model {file}: it is not a .keras file, or it is damaged.") from error
    except (KeyError, TypeError, ValueError) as error:
        raise OpalError(f"Cannot read the model {file}: opal-keras did not write it.") from error


def is_model(path: Path) -> bool:
    """Whether a file is a model that this package saved."""
    try:
        read_taxonomy(path)
    except OpalError:
        return False
    return True
