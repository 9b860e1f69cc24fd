"""Layouts as pictures and files. Nothing here needs a backend."""

from opal_keras.rendering.sheet import contact_sheet, preview

__all__ = ["contact_sheet", "preview"]
