"""The edits that the page asks for. Each leaves locked parts exactly as they are."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from opal_keras.layout import Layout
from opal_keras.part import Box, Part

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

Seed = Annotated[int, Field(ge=0, lt=2**31)]

_TRIES = 3  # variations that are drawn for each similar object with locks


class Edit(BaseModel):
    """A request to change a layout. `part` is a position in its parts."""

    layout: dict[str, Any]
    seed: Seed = 0

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        """The edited layout."""
        raise NotImplementedError

    def origins(self, before: Layout, after: Layout) -> list[int | None]:
        """The position that each part had before, so that the page can follow a part from edit to edit."""
        unclaimed = dict(enumerate(before.parts))

        def claim(new: Part, anywhere: bool) -> int | None:
            for i, old in unclaimed.items():
                if old.name == new.name and (anywhere or old.box == new.box):
                    del unclaimed[i]
                    return i
            return None

        in_place = [claim(part, anywhere=False) for part in after.parts]
        return [claim(part, anywhere=True) if i is None else i for i, part in zip(in_place, after.parts, strict=True)]


class Reshape(Edit):
    part: int
    box: Box
    follow: bool = True

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _redraw(model, layout.reshape(self.part, self.box, follow=self.follow))


class Scale(Edit):
    part: int
    factor: float
    follow: bool = True

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _redraw(model, layout.scale(self.part, self.factor, follow=self.follow))


class Mirror(Edit):
    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return layout.mirror()

    def origins(self, before: Layout, after: Layout) -> list[int | None]:
        return list(range(len(after.parts)))


class Lock(Edit):
    part: int
    locked: bool = True

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return layout.lock(self.part, self.locked)


class Add(Edit):
    name: str

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _adopt(layout, model.add_parts(layout, [self.name], seed=self.seed))


class Remove(Edit):
    part: int

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _adopt(layout, model.remove_parts(layout, self.part))


class Reshuffle(Edit):
    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _adopt(layout, model.complete(layout, keep=_locked(layout), seed=self.seed))


EDITS = {edit.__name__.lower(): edit for edit in (Reshape, Scale, Mirror, Lock, Add, Remove, Reshuffle)}


def similar(model: "OpalNet", layout: Layout, count: int, seed: int) -> list[Layout]:
    """Variations of an object, each with its locked parts. Not every one fits those, so the best of more are taken."""
    if not _locked(layout):
        return [_adopt(layout, varied) for varied in model.vary(layout, count=count, seed=seed)]
    grafted = (_graft(layout, _adopt(layout, varied)) for varied in model.vary(layout, count=_TRIES * count, seed=seed))
    return [_redraw(model, one) for one in sorted(grafted, key=lambda one: len(one.flaws()))[:count]]


def _graft(layout: Layout, varied: Layout) -> Layout:
    """Bring a variation to where the largest locked part is, and put the locked parts in the place of its own."""
    locked = sorted(_locked(layout), key=lambda i: -np.prod(layout.boxes[i, 2:] - layout.boxes[i, :2]))
    places = [varied.instances(layout.names[i])[layout.instances(layout.names[i]).index(i)] for i in locked]
    dx, dy = (layout.boxes[locked[0]] - varied.boxes[places[0]]).reshape(2, 2).mean(0)
    everything = range(len(varied.parts))
    varied = varied.lock(everything, False).move(everything, dx, dy, follow=False)
    for i, place in zip(locked, places, strict=True):
        parts = list(varied.reshape(place, layout.parts[i].box).parts)
        parts[place] = layout.parts[i]
        varied = replace(varied, parts=tuple(parts))
    return varied


def _locked(layout: Layout) -> list[int]:
    return [i for i, part in enumerate(layout.parts) if part.locked]


def _redraw(model: "OpalNet", layout: Layout) -> Layout:
    return _adopt(layout, model.redraw(layout))


def _adopt(layout: Layout, drawn: Layout) -> Layout:
    """Give a layout the parts that the model drew. A locked one that is in its place stays, even at a redrawn seam."""
    locked = {(part.name, part.box): part for part in layout.parts if part.locked}
    parts = tuple(locked.get((part.name, part.box), part) for part in drawn.parts)
    labels = tuple(dict.fromkeys([*layout.labels, *drawn.names]))
    return replace(layout, parts=parts, labels=labels, norms=drawn.norms or layout.norms)
