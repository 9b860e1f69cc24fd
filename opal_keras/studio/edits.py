"""The edits that the page asks for. Each leaves locked parts exactly as they are."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field

from opal_keras.layout import Layout
from opal_keras.part import Box, Part

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

Seed = Annotated[int, Field(ge=0, lt=2**31)]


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
        return model.redraw(layout.reshape(self.part, self.box, follow=self.follow))


class Scale(Edit):
    part: int
    factor: float
    follow: bool = True

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return model.redraw(layout.scale(self.part, self.factor, follow=self.follow))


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
        return model.add_parts(layout, [self.name], seed=self.seed)


class Remove(Edit):
    part: int

    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return model.remove_parts(layout, self.part)


class Reshuffle(Edit):
    def apply(self, model: "OpalNet", layout: Layout) -> Layout:
        return model.complete(layout, keep=[], seed=self.seed)


EDITS = {edit.__name__.lower(): edit for edit in (Reshape, Scale, Mirror, Lock, Add, Remove, Reshuffle)}
