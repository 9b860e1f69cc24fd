"""Users' category and part names, made fit for a line of text, a file name or an XML id."""

import re

from opal_keras.layout import Layout

_MAX_NAME_BYTES = 120  # file systems allow 255, and a name gains a number and a suffix


def one_line(text: str) -> str:
    """The text without line breaks or control characters."""
    return "".join(character if character.isprintable() else " " for character in text).strip()


def file_name(text: str) -> str:
    """One visible path component that Windows takes too. Letters of any alphabet stay as they are."""
    name = re.sub(r'[/\\:*?"<>|]', "_", one_line(text))
    return name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(". ") or "_"


def instance_names(layout: Layout) -> list[str]:
    """The selector of each instance in `layout.parts`: `head` if there is one, else `leg#1`, `leg#2` from the left."""
    names = list(layout.names)
    for name in set(names):
        if len(found := layout.instances(name)) > 1:
            for number, i in enumerate(found, start=1):
                names[i] = f"{name}#{number}"
    return names


def instance_ids(layout: Layout) -> list[str]:
    """Distinct identifiers such as `head` and `leg-2`, valid in XML and in a file name."""
    ids: list[str] = []
    for name in instance_names(layout):
        identifier = re.sub(r"[^\w-]", "_", file_name(name).replace("#", "-"))
        identifier = identifier if identifier[0].isalpha() else f"_{identifier}"
        while identifier in ids:
            identifier += "_"
        ids.append(identifier)
    return ids
