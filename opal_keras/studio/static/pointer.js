// What the pointer does on the canvas: picking, dragging, zooming and panning.

import { centreAndSize, moved, resized } from "./boxes.js";
import { camera, onScreen, pan, SMALL, zoomAt } from "./camera.js";
import { GRIPS } from "./canvas.js";
import { cancelReshape, reshape } from "./edits.js";
import { byId } from "./elements.js";
import { findPart, openView, state, update, wantedBox } from "./store.js";
import { select } from "./works.js";

const SLACK = 3; // pixels that a click may wander before it is a drag

const canvas = byId("canvas");
let drag = null; // also the gesture of its edits

function position({ clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

/** The part under the pointer, and the grip if it is one. A small part draws the pointer to it from nearby. */
function aim(event) {
  const [x, y] = position(event);
  const { part, grip } = event.target.dataset;
  let [nearest, reach] = [null, grip ? SMALL / 6 : SMALL / 2];
  for (const candidate of openView().parts) {
    const [centreX, centreY, width, height] = centreAndSize(onScreen(candidate));
    const distance = Math.hypot(x - centreX, y - centreY);
    if (Math.max(width, height) < SMALL && distance < reach) [nearest, reach] = [candidate, distance];
  }
  if (nearest) return { part: nearest };
  return { part: findPart(grip ? state.selected : Number(part)), grip: GRIPS[grip] };
}

function press(event) {
  if (event.button !== 0 || drag || !openView()) return;
  const { part, grip } = aim(event);
  canvas.focus(); // enters a number that was being typed, while its part is still selected
  canvas.setPointerCapture(event.pointerId);
  if (part) select(part.id);
  drag = { pointerId: event.pointerId, from: position(event), part, grip, box: part && wantedBox(part) };
  update({ dragFrame: openView().frame });
}

function move(event) {
  if (!drag) return openView() && update({ hovered: aim(event).part?.id ?? null });
  if (event.pointerId !== drag.pointerId) return;
  const [right, down] = position(event).map((value, i) => value - drag.from[i]);
  drag.started ||= Math.hypot(right, down) > SLACK;
  if (!drag.started) return;
  if (!drag.part) {
    drag.from = position(event);
    return pan(right, down);
  }
  const part = findPart(drag.part.id);
  if (!part) return endDrag();
  const [dx, dy] = [right, down].map((pixels) => pixels / camera().scale);
  const box = drag.grip ? resized(drag.box, drag.grip, dx, dy, event.shiftKey) : moved(drag.box, dx, dy);
  const alone = event.ctrlKey || event.metaKey || event.altKey;
  reshape(part, drag.grip ? "resize" : "move", () => box, { gesture: drag, fromStart: true, alone });
}

function release({ pointerId }) {
  if (pointerId !== drag?.pointerId) return;
  if (!drag.part && !drag.started) select(null);
  endDrag();
}

function endDrag() {
  drag = null;
  update({ dragFrame: null });
}

/** Put a box that is being dragged back. Returns whether there was a drag. */
export function cancelDrag() {
  if (!drag) return false;
  if (drag.part && drag.started) cancelReshape(drag.part, drag.box, drag);
  endDrag();
  return true;
}

function wheel(event) {
  event.preventDefault();
  if (openView() && !drag) zoomAt(...position(event), Math.exp(-event.deltaY / 400));
}

export function startPointer() {
  canvas.addEventListener("pointerdown", press);
  canvas.addEventListener("pointermove", move);
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", cancelDrag);
  canvas.addEventListener("pointerleave", () => update({ hovered: null }));
  canvas.addEventListener("wheel", wheel, { passive: false });
}
