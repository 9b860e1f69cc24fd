"""PASCAL-Part's MATLAB files, in a folder or in the published archive."""

import io
import re
import struct
import tarfile
import zlib
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from opal_keras.data import limits
from opal_keras.data.annotations import (
    AnnotatedObject,
    AnnotatedPart,
    Reading,
    Skipped,
    Task,
    clean_name,
    is_clutter,
    naming,
    remainder,
)
from opal_keras.data.names import PASCAL_PART, body_is_the_rest, category_key
from opal_keras.data.splitting import source_of
from opal_keras.errors import OpalError

_LABELS = {category_key(category): parts.split() for category, parts in PASCAL_PART["parts"].items()}
_NUMBER = re.compile(r"_\d+$")
_HEADER, _COMPRESSED = 128, 15


def tasks(files: list[Path]) -> list[Task]:
    """One task for each file."""
    return [partial(_read_file, file) for file in files]


def archive_tasks(archive: Path) -> list[Task]:
    """One task for each `.mat` member. They are held in memory, and nothing is ever unpacked to disk."""
    members, total = {}, 0
    with (
        naming(archive, "a tar archive", tarfile.TarError, EOFError, OSError, zlib.error),
        tarfile.open(archive) as tar,
    ):
        for member in tar:
            total += max(member.size, tarfile.BLOCKSIZE)
            limits.check_bytes("An archive, unpacked,", total, limits.MAX_ARCHIVE_BYTES)
            path = PurePosixPath(member.name)
            if member.isfile() and path.suffix.lower() == ".mat" and not any(map(is_clutter, path.parts)):
                limits.check_bytes(f"Its member {member.name}", member.size, limits.MAX_MAT_BYTES)
                members[member.name] = tar.extractfile(member).read()  # type: ignore[union-attr]
        # tarfile takes a damaged or missing header for the end, which is really two blocks of zeros.
        tar.fileobj.seek(tar.offset)  # type: ignore[union-attr]
        ending = tar.fileobj.read(1 << 20)  # type: ignore[union-attr]
        if not ending or any(ending):
            raise OpalError("The archive is cut short or damaged.")
        if not members:
            raise OpalError("The archive holds no PASCAL-Part .mat files. Unpack it if it holds another format.")
    return [partial(_read, f"{archive}/{name}", members[name]) for name in sorted(members)]


def _read_file(file: Path) -> list[Reading]:
    with naming(file, "a file", OSError):
        limits.check_bytes("A .mat file", file.stat().st_size, limits.MAX_MAT_BYTES)
        content = file.read_bytes()
    return _read(str(file), content)


def _read(file: str, content: bytes) -> list[Reading]:
    from scipy.io import loadmat  # takes longer to import than a cached dataset takes to load

    # On a damaged file scipy raises a dozen kinds of error.
    with naming(file, "a MATLAB file", Exception):
        limits.check_bytes("A .mat file, inflated,", _inflated_size(content), limits.MAX_MAT_BYTES)
        anno = loadmat(io.BytesIO(content), variable_names=["anno"]).get("anno")
        if anno is None or anno.size != 1 or not {"imname", "objects"} <= set(anno.dtype.names or ()):
            raise OpalError("This is no PASCAL-Part file: it needs the variable `anno`, with `imname` and `objects`.")
        source, entries = source_of(anno["imname"].item().item()), anno["objects"].item().ravel()
    return [_read_object(entry, source, file, f"object {number}") for number, entry in enumerate(entries, 1)]


def _inflated_size(content: bytes) -> int:
    """The size that the file's variables declare, found without inflating them."""
    order = {b"IM": "<", b"MI": ">"}.get(content[_HEADER - 2 : _HEADER])
    if order is None:
        raise OpalError("This is no MATLAB file: its header is missing.")
    total, position = 0, _HEADER
    while position + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, position)
        position += 8
        if position + size > len(content):
            raise OpalError("The file is cut short, or in MATLAB's 7.3 format; save it with -v7.")
        if kind == _COMPRESSED:
            tag = zlib.decompressobj().decompress(memoryview(content)[position : position + size], 8)
            total += struct.unpack(f"{order}II", tag)[1]
        position += size
    return total


def _read_object(entry: np.void, source: str, file: str, place: str) -> Reading:
    category = ""
    try:
        category = clean_name(entry["class"].item())
        if category_key(category) not in _LABELS:
            raise OpalError(f"{category} is not among the ten categories of the paper")
        if entry["parts"].size >= limits.MAX_PARTS:
            raise OpalError(f"an object has fewer than {limits.MAX_PARTS} parts, and it has {entry['parts'].size}")
        shape = entry["mask"].shape
        crops = (_crop(part["part_name"].item(), part["mask"], shape) for part in entry["parts"].ravel())
        parts = list(filter(None, crops))
        if not parts:
            raise OpalError(f"the {category} has no parts")
        if body_is_the_rest(category) and (whole := _crop(category, entry["mask"], shape)):
            parts += filter(None, [remainder(whole, parts)])
    except OpalError as error:
        return Skipped(file, place, str(error), category)
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        return Skipped(file, place, f"it needs `class`, `mask` and `parts` as PASCAL-Part has them ({error})", category)
    return AnnotatedObject(source, file, place, category, parts, _LABELS[category_key(category)])


def _crop(name: str, mask: np.ndarray, shape: tuple[int, ...]) -> AnnotatedPart | None:
    if mask.shape != shape or mask.ndim != 2:
        raise OpalError(f"the mask of {name!r} has the shape {mask.shape}, and the object's has {shape}")
    limits.check_image_size(*shape[::-1])
    return AnnotatedPart.crop(clean_name(_NUMBER.sub("", name)), mask if mask.dtype == "uint8" else mask != 0)
