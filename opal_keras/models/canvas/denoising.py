"""A canvas stage that draws one silhouette and divides it among the parts, by removing noise step by step."""

from typing import Any

import numpy as np
from keras import ops

from opal_keras.layers import composition
from opal_keras.losses import per_object
from opal_keras.losses.elbo import cross_entropy
from opal_keras.models.canvas import pictures
from opal_keras.models.canvas.composing import Composing, Earlier
from opal_keras.models.canvas.denoiser import CELL, Context, Denoiser, clean
from opal_keras.models.canvas.pictures import Picture
from opal_keras.models.canvas.sampling import Bounds, sample
from opal_keras.models.settings import Settings
from opal_keras.models.stage import trained_share
from opal_keras.ops import Tensor, Tensors, geometry, noise
from opal_keras.ops.packing import Rows
from opal_keras.ops.parts import Parts, holders, slot_table, without_details
from opal_keras.painting import MASK_SIZE
from opal_keras.taxonomy import Taxonomy

_ROLE, _SHAKE, _LEVEL, _NOISE = 70, 71, 72, 73  # noise streams
# Noise levels, for a canvas of 128 pixels.
_USUAL_LEVEL, _LEVEL_SPREAD, _FIRST_LEVEL, _GENTLEST_LEVEL, _LAST_LEVEL = 5.5, 1.15, 30.0, 4.0, 2.4
_ZOOM, _STRETCH = 0.92, 0.12
_SLACK, _SLACK_REACH = 1.0, 3.0  # of drawn boxes, and how many of its deviations a part may reach past its box
_BOXLESS_SHARE, _BOXLESS_LEVEL = 0.12, 3.0
_SEAM = 0.04  # around the parts that are drawn anew, the others are too
_OUTSIDE, _COVERED = -40.0, 0.4
_WHOLE_CANVAS, _ALONG_X = np.array([[-1, -1, 1, 1], [1, 0, 1, 0]], "float32")


def _deviation(boxes: Tensor, slack: Tensor) -> Tensor:
    """`[B, S, 2]`: how far off the edges of boxes are that have a `[B]` slack."""
    return slack[:, None, None] * (0.006 + 0.035 * ops.sqrt(geometry.sides(boxes)))


def _enlarged(cells: Tensor, factor: int) -> Tensor:
    """`[B, n, n]`, with each entry as a square of that side."""
    spread = np.repeat(np.eye(cells.shape[-1], dtype="float32"), factor, axis=1)
    return ops.matmul(spread.T, ops.matmul(cells, spread))


class Denoising(Composing):
    """A diffusion model of the whole picture, given the boxes. The LabelMapVAE's masks are its first guess.

    Drawn boxes never fit together exactly, so training shakes the real ones and tells the network how much. It also
    sometimes gives the rest of an object, for edits, or a silhouette without boxes, for `segment`.
    """

    is_costly = segments = merges = True
    zoom = _ZOOM  # the share of the canvas that an object spans

    def __init__(self, taxonomy: Taxonomy, settings: Settings, earlier: Earlier, **kwargs: Any) -> None:
        super().__init__(taxonomy, settings, earlier, **kwargs)
        self.size, self.term_names = settings.canvas_size, ("silhouette", "labels")
        self.denoiser = Denoiser(taxonomy, settings.denoiser_channels, self.size)

    def loss_terms(self, batch: Tensors, step: Tensor | None) -> Tensors:
        batch = trained_share(batch, self.settings.canvas_every, step)
        keys, slots = batch["keys"], batch["present"].shape[1]
        role, slack, stretch, zoom, x, y = ops.unstack(noise.uniform(keys, _ROLE, (6,)), axis=1)
        boxes = batch["boxes"] * ops.exp(
            _STRETCH * (2 * stretch - 1)[:, None, None] * np.array([1, 0, 1, 0], "float32")
        )
        boxes = geometry.normalise(boxes, batch["present"]) * (_ZOOM + 0.06 * (zoom - 0.6))[:, None, None]
        boxes += 0.08 * (ops.stack([x, y, x, y], axis=-1)[:, None] - 0.5)
        parts = Parts(self.taxonomy, {**batch, "boxes": boxes})
        silhouette, shares = pictures.compose(parts.masks(), parts, self.size)

        # A part that is left out passes its pixels to its holder, and without boxes, an instance to its part's first.
        boxless, present = ops.cast(role < _BOXLESS_SHARE, "float32"), without_details(self.taxonomy, batch)
        heirs = ops.where(present[..., None] > 0, ops.eye(slots, dtype="float32"), holders(self.taxonomy, batch))
        first, first_of_part = self._first_slots(batch["category"])
        heirs = ops.where(boxless[:, None, None] > 0, first_of_part, heirs)
        real = Picture(silhouette, ops.matmul(ops.swapaxes(heirs, 1, 2), shares))

        slack = ops.relu(slack - 0.2) * 1.25 * (1 - boxless)
        shaken = boxes + ops.tile(_deviation(boxes, slack), (1, 1, 2)) * noise.normal(keys, _SHAKE, (slots, 4))
        shaken = ops.where(boxless[:, None, None] > 0, _WHOLE_CANVAS, pictures.grow(shaken, 0.0))
        shown = {**batch, "boxes": shaken, "present": ops.where(boxless[:, None] > 0, first, present)}
        given = self._given(boxes, batch["present"], batch["known"]) * (1 - boxless)[:, None, None, None]
        given += boxless[:, None, None, None] * np.array([1, 0], "float32")
        level = _USUAL_LEVEL * ops.exp(_LEVEL_SPREAD * ops.clip(noise.normal(keys, _LEVEL, ()), -1.8, 2.2))
        level *= 1 + (_BOXLESS_LEVEL - 1) * boxless
        errors = self._errors(real, level, given, self.denoiser.context(shown, slack, boxless), keys)
        # At a low level only the pixels along a border are in doubt, so the error is small, though it shows as much.
        weights = batch["mask_weight"] * ops.sqrt(_USUAL_LEVEL / level) * (1 + boxless)
        terms = {name: 20 * per_object(error, weights, batch) for name, error in errors.items()}
        return {**terms, "loss": sum(terms.values())}

    def _errors(self, real: Picture, level: Tensor, given: Tensor, context: Context, keys: Tensor) -> Tensors:
        level *= self.size / 128
        x = self.denoiser.state(real)
        x += level[:, None, None, None] * (1 - clean(given)) * self.denoiser.noise(keys, _NOISE)
        silhouette, labels = self.denoiser(x, level, given, context)
        outline = cross_entropy((real.silhouette + 1) / 2, silhouette)
        wrong = ops.sum(real.shares, axis=1) * ops.logsumexp(labels, axis=1) - ops.sum(real.shares * labels, axis=1)
        free = ops.unstack(1 - given, axis=-1)
        outline *= _enlarged(free[0], CELL)
        wrong *= ops.reshape(_enlarged(free[1], 2), (-1, wrong.shape[1]))
        return {"silhouette": ops.mean(outline, axis=(1, 2)), "labels": ops.mean(wrong, axis=1)}

    def _first_slots(self, category: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, S]` flags of each part's first slot, and `[B, S, S]` flags of that slot for each slot of the part."""
        part, rank = (slot_table(self.taxonomy, what, category) for what in ("part", "rank"))
        first = ops.cast((rank == 0) & (part >= 0), "float32")
        return first, ops.cast(part[..., None] == part[:, None], "float32") * first[:, None]

    def _given(self, boxes: Tensor, present: Tensor, known: Tensor) -> Tensor:
        """The cells away from the parts that are not known, in objects of which any part is."""
        free = pictures.within(pictures.grow(boxes, _SEAM), present - known, self.size // CELL)
        return ops.repeat(((1 - free) * ops.max(known, axis=1)[:, None, None])[..., None], 2, axis=-1)

    def draw(self, objects: Tensors, rows: Rows) -> Tensors:
        """`masks`, and `boxes` drawn tight around them, but for those that are `known`."""
        present, boxes, ones = objects["present"], objects["boxes"] * _ZOOM, ops.ones_like(objects["temperature"])
        # Bent copies teach the network more shapes, but it draws straight edges only when asked for unbent objects.
        objects = {**objects, "boxes": boxes, "warp": 0 * ones}
        known, locked = objects.get("known", 0 * present), objects.get("locked", 0 * present)
        parts, masks = Parts(self.taxonomy, objects, rows), ops.sigmoid(objects["fields"])
        slack = _SLACK * ops.max(present - known, axis=1)
        reach = pictures.grow(boxes, _SLACK_REACH * _deviation(boxes, slack) * (1 - known[..., None]))
        context = self.denoiser.context(objects, slack, 0 * ones)
        outside = ops.cast(pictures.spans(reach, self.size // 2)[0] <= 0, "float32")
        room = pictures.within(reach, present - locked, self.size)
        bounds = Bounds(self._given(reach, present, locked), -1.0, 2 * room - 1, 0.0)
        if "locked" in objects:
            own = parts.masks()
            masks = ops.where(
                parts.pack(objects["has_mask"])[:, None, None] > 0, own, composition.enlarge(masks, MASK_SIZE)
            )
            # What is locked stays covered, and gains nothing: a pixel beside it goes to a part that is drawn.
            kept = pictures.compose(own * parts.pack(locked)[:, None, None], parts, self.size)
            bias = _OUTSIDE * locked[..., None] * ops.cast(kept.shares < _COVERED, "float32")
            bounds = bounds._replace(least=kept.silhouette, bias=bias)
        first = _GENTLEST_LEVEL * (_FIRST_LEVEL / _GENTLEST_LEVEL) ** objects.get("strength", ones)
        context = context._replace(bias=context.bias + _OUTSIDE * outside)
        guess = pictures.compose(masks, parts, self.size)
        levels = self._levels(first, self.settings.denoiser_steps)
        silhouette, shares = pictures.softened(sample(self.denoiser, guess, levels, context, bounds, objects))

        # A holder is whole under the parts that are painted over it.
        under = holders(self.taxonomy, objects) * np.tri(present.shape[1], k=-1, dtype="float32")
        if "links" in objects:
            under, present = under + objects["links"], present - ops.sum(objects["links"], axis=-1)
            reach = pictures.enclosing(reach, objects["links"])
        picture = Picture(silhouette, shares + ops.matmul(ops.swapaxes(under, 1, 2), shares))
        boxes = ops.where(known[..., None] > 0, boxes, pictures.tighten(reach, pictures.cut(picture, reach)))
        masks = ops.reshape(composition.finish_masks(pictures.cut(picture, boxes)), (-1, *self.output_shape[1:]))
        return {"boxes": boxes / _ZOOM if "known" in objects else geometry.finish_boxes(boxes, present), "masks": masks}

    def segment(self, objects: Tensors, drawn: bool) -> Tensor:
        """`[B, S, n / 2, n / 2]`: each part's share, in its first slot, of a `silhouette` `[B, n, n]` from 0 to 1.

        One step from a state that says nothing gives each pixel's odds. All steps give one division that is `drawn`.
        """
        present, silhouette = (
            self._first_slots(objects["category"])[0],
            ops.clip(3 * objects["silhouette"] - 1.5, -1, 1),
        )
        ones, half, cells = ops.ones_like(present[:, 0]), self.size // 2, self.size // CELL
        unstated = -ops.ones_like(objects["category"])[:, None] * np.ones(len(self.taxonomy.attributes), "int32")
        objects = {**objects, "present": present, "attributes": unstated, "warp": 0 * ones, "temperature": drawn * ones}
        context = self.denoiser.context({**objects, "boxes": (0 * present[..., None]) + _WHOLE_CANVAS}, 0 * ones, ones)
        given = ones[:, None, None, None] * np.tile(np.array([1, 0], "float32"), (cells, cells, 1))
        guess = Picture(silhouette, present[..., None] * np.zeros(half**2, "float32"))
        levels = _BOXLESS_LEVEL * self._levels(_FIRST_LEVEL * ones, self.settings.denoiser_steps if drawn else 1)
        shares = sample(
            self.denoiser, guess, levels, context, Bounds(given, silhouette, silhouette, 0.0), objects
        ).shares
        return ops.reshape(shares, (-1, present.shape[1], half, half))

    def _levels(self, first: Tensor, steps: int) -> Tensor:
        """`[steps, B]`, falling by a constant ratio."""
        shares = np.linspace(0, 1, steps, dtype="float32")[:, None]
        return self.size / 128 * first * (_LAST_LEVEL / first) ** shares
