"""What `opal edit` does to one object."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opal_keras.layout import Layout
    from opal_keras.models import OpalNet
    from opal_keras.taxonomy import Category

_BoxEdits = tuple[tuple[str, tuple[float, ...]], ...]


def _names(layout: "Layout", *lists: str) -> list[str]:
    names = (name for text in lists for name in ([text] if text in layout.labels else text.strip(", ").split(",")))
    return [name.strip() for name in names]


@dataclass(frozen=True)
class Edits:
    """The edits that turn one layout into others, in the order in which they apply."""

    remove: tuple[str, ...]
    add: tuple[str, ...]
    scale: _BoxEdits
    move: _BoxEdits
    reshape: _BoxEdits
    keep: tuple[str, ...]
    follow: bool
    vary: float | None
    count: int

    def __bool__(self) -> bool:
        return any((self.remove, self.add, self.scale, self.move, self.reshape, self.keep, self.vary is not None))

    def check(self, layout: "Layout", category: "Category") -> None:
        """Raise what errors can be found without the model."""
        category.request(layout.names)
        layout.select(_names(layout, *self.remove))
        if not self.add:
            layout.select(_names(layout, *self.keep))
            self._change_boxes(layout)
            return
        for name, count in zip(category.parts, category.request(_names(layout, *self.add)), strict=True):
            if count and layout.source_map:
                layout.source_map.ink(name)
        for name in _names(layout, *self.keep, *(part for part, _ in self.scale + self.move + self.reshape)):
            category.part_index(name if name in category.parts else name.partition("#")[0])

    def results(self, model: "OpalNet", layout: "Layout", seed: int) -> "list[Layout]":
        """`count` edited objects."""
        if self.vary is None:
            return [self._apply(model, layout, each) for each in _seeds(seed, self.count)]
        return model.vary(self._apply(model, layout, seed), strength=self.vary, count=self.count, seed=seed)

    def _apply(self, model: "OpalNet", layout: "Layout", seed: int) -> "Layout":
        if self.remove:
            layout = model.remove_parts(layout, _names(layout, *self.remove))
        if self.add:
            layout = model.add_parts(layout, _names(layout, *self.add), seed=seed)
        keep = layout.select(_names(layout, *self.keep))
        if self.scale or self.move or self.reshape:
            layout = model.redraw(self._change_boxes(layout), seed=seed)
        return model.complete(layout, keep=keep, seed=seed) if keep else layout

    def _change_boxes(self, before: "Layout") -> "Layout":
        # Selecting in `before` keeps `leg#1` the same leg after it has moved past another.
        layout = before
        for part, numbers in self.scale:
            layout = layout.scale(before.select(_names(before, part)), *numbers, follow=self.follow)
        for part, numbers in self.move:
            layout = layout.move(before.select(_names(before, part)), *numbers, follow=self.follow)
        for part, (x0, y0, x1, y1) in self.reshape:
            layout = layout.reshape(before.select(_names(before, part)), (x0, y0, x1, y1), follow=self.follow)
        return layout


def _seeds(seed: int, count: int) -> Iterator[int]:
    """The seed itself, then others that do not run into the next seed's."""
    yield seed
    source = random.Random(seed)
    yield from (source.getrandbits(63) for _ in range(count - 1))
