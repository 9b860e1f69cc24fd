"""The edits that the page asks for. Each leaves locked parts exactly as they are."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from opal_keras.layout import Box, Layout

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

MAX_SEED = 2**31 - 1
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


class Edit(BaseModel):
    """A request to change a layout. `part` is a position in its parts."""

    layout: dict[str, Any]
    seed: Seed = 0

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        """The edited layout."""
        raise NotImplementedError

    def origins(self, before: Layout, after: Layout) -> list[int | None]:
        """The position that each part had before, so that the page can follow a part from edit to edit."""
        return list(range(len(after.parts)))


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


class Lock(Edit):
    part: int
    locked: bool = True

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return layout.lock(self.part, self.locked)


class _Reordering(Edit):
    """An edit after which parts may stand at other positions."""

    def origins(self, before: Layout, after: Layout) -> list[int | None]:
        found: dict[int, int | None] = {}
        for name in set(after.names):
            old, new = ([i for i, other in enumerate(one.names) if other == name] for one in (before, after))
            by_box = {before.parts[i].box: i for i in old}
            same = old if len(old) == len(new) else [by_box.pop(after.parts[i].box, None) for i in new]
            found.update(zip(new, same, strict=True))
        return [found[i] for i in range(len(after.parts))]


class Add(_Reordering):
    name: str

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _with_locked(layout, model.add_parts(layout, [self.name], seed=self.seed))


class Remove(_Reordering):
    part: int

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _with_locked(layout, model.remove_parts(layout, self.part))


class Reshuffle(_Reordering):
    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return _with_locked(layout, model.complete(layout, keep=_locked(layout), seed=self.seed))


EDITS = {edit.__name__.lower(): edit for edit in (Reshape, Scale, Mirror, Lock, Add, Remove, Reshuffle)}


def similar(model: "OpalNet", layout: Layout, count: int, seed: int) -> list[Layout]:
    """Variations of an object, each with its locked parts."""
    variations = model.vary(layout, count=count, seed=seed)
    return [_redraw(model, _graft(layout, varied)) for varied in variations] if _locked(layout) else variations


def _graft(layout: Layout, varied: Layout) -> Layout:
    """Bring a variation to where the locked parts are, and put them in the place of its own."""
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
    return _with_locked(layout, model.redraw(layout))


def _with_locked(before: Layout, after: Layout) -> Layout:
    """Give locked parts their masks back, even at a seam that was redrawn. No edit moves their boxes."""
    locked = {(part.name, part.box): part for part in before.parts if part.locked}
    return replace(after, parts=tuple(locked.get((part.name, part.box), part) for part in after.parts))
