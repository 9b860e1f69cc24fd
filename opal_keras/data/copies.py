"""Find identical objects, so that their images share a split whatever they are called."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from opal_keras.data.annotations import AnnotatedObject
from opal_keras.data.splitting import digest, name_of
from opal_keras.taxonomy import name_key


def fingerprint(annotated: AnnotatedObject) -> str:
    """The same for an object in any format, crop or order of parts: the extent and the area of each part.

    Boxes alone are alike by chance too often, so they must also lie at the same place in the image.
    """
    left, top = annotated.box[:2] if annotated.has_masks else (0, 0)
    parts = defaultdict(list)
    for part in annotated.parts:
        parts[name_key(part.name)].append((*part.box, part.area))
    extents = []
    for name, instances in sorted(parts.items()):
        x0, y0, x1, y1, areas = zip(*instances, strict=True)
        extents.append((name, *map(float, (min(x0) - left, min(y0) - top, max(x1) - left, max(y1) - top, sum(areas)))))
    return digest(ascii(extents).encode())


def link_copies(
    sources: Sequence[str], aliases: Sequence[Sequence[str]], fingerprints: Sequence[str]
) -> list[tuple[str, ...]]:
    """Each object's `Dataset.aliases`: the name that decides its split, then all sources of it and of its copies."""
    names = list(map(name_of, sources))
    copies: dict[str, list[int]] = defaultdict(list)
    for index, key in enumerate(fingerprints):
        copies[key].append(index)
    original = _originals(names, [{names[i] for i in group} for group in copies.values() if len(group) > 1])
    known = {key: sorted({s for i in group for s in (sources[i], *aliases[i])}) for key, group in copies.items()}
    return [(original.get(name, name), *known[key]) for name, key in zip(names, fingerprints, strict=True)]


def _originals(names: list[str], linked: list[set[str]]) -> dict[str, str]:
    """For each image that shares an object with others, the likeliest original among them, which so stays put."""
    groups: dict[str, set[str]] = {}
    for group in linked:
        merged = group.union(*(groups.get(name, ()) for name in group))
        groups.update(dict.fromkeys(merged, merged))
    if not groups:
        return {}
    objects = Counter(names)
    patterns = Counter(map(_pattern, objects))
    original: dict[str, str] = {}
    for name, group in groups.items():
        if name not in original:
            # A copy's name often has its original's in it, and is otherwise unlike most names.
            shortest = min(sorted(group), key=len)
            candidates = (own for own in group if own == shortest or shortest not in own)
            best = min(candidates, key=lambda own: (-objects[own], -patterns[_pattern(own)], len(own), own))
            original.update(dict.fromkeys(group, best))
    return original


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "0", name)
