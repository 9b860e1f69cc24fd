// Draws the large picture: the parts, their boxes, and the frame around the selected one.

import { centreAndSize, fromCentreAndSize, mapping } from "./boxes.js";
import { camera, onScreen, SMALL } from "./camera.js";
import { byId, setAttributes, shape, svg } from "./elements.js";
import { findPart, openView, selectedPart, state, update, watch } from "./store.js";

export const GRIPS = {
  n: [0, -1],
  e: [1, 0],
  s: [0, 1],
  w: [-1, 0],
  nw: [-1, -1],
  ne: [1, -1],
  se: [1, 1],
  sw: [-1, 1],
};
const REACH = SMALL * 0.3; // pixels from an edge in which it can be pulled

const sides = ([x0, y0, x1, y1]) => ({ x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
const rectangle = (box, attributes) => svg("rect", { ...sides(box), ...attributes });
const area = ({ box: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);

function drawObject(view) {
  if (!view) return;
  setAttributes(byId("artboard"), sides(camera().artboard));
  const fromGrid = mapping([0, 0, view.grid, view.grid], view.frame);
  // Until its redraw arrives, a part's old outline stretches with its box.
  const shapes = view.parts.map((part) =>
    shape(part, { transform: `${mapping(part.box, onScreen(part))} ${fromGrid}`, "data-part": part.id }),
  );
  // Small boxes lie on top, where they can be picked.
  const boxes = view.parts
    .toSorted((a, b) => area(b) - area(a))
    .map((part) => rectangle(onScreen(part), { colour: part.colour, "data-part": part.id }));
  byId("shapes").replaceChildren(...shapes);
  byId("boxes").replaceChildren(...boxes);
  drawSelection(selectedPart());
}

/** A part's box on the screen, widened so that the grips of an eye leave room to take hold of it. */
function frameAround(part) {
  const [x, y, width, height] = centreAndSize(onScreen(part));
  const least = Math.max(width, height) < SMALL ? SMALL : 0;
  return fromCentreAndSize([x, y, Math.max(width, least), Math.max(height, least)]);
}

function drawOutline(group, part) {
  group.replaceChildren();
  if (!part) return;
  const box = frameAround(part);
  const label = svg("text", { x: box[0] + 6, y: box[1] - 13 }, part.title + (part.locked ? " · locked" : ""));
  group.classList.toggle("locked", part.locked);
  group.append(rectangle(box, { class: "outline" }), label);
  const tag = [box[0], box[1] - 26, box[0] + label.getComputedTextLength() + 12, box[1] - 8];
  label.before(rectangle(tag, { class: "tag", rx: 4 }));
}

function drawSelection(part) {
  const group = byId("selection");
  drawOutline(group, part);
  if (!part || part.locked) return;
  const [x, y, width, height] = centreAndSize(frameAround(part));
  // A grip reaches only a fifth of the way in, so that a thin box can still be moved.
  const span = (side, centre, size) => {
    const inner = size / 2 - Math.min(REACH, size / 5);
    const ends = side ? [side * inner, side * (size / 2 + REACH)] : [-inner, inner];
    return ends.map((end) => centre + end).sort((a, b) => a - b);
  };
  for (const [name, [gx, gy]] of Object.entries(GRIPS)) {
    const [[x0, x1], [y0, y1]] = [span(gx, x, width), span(gy, y, height)];
    group.append(rectangle([x0, y0, x1, y1], { class: "grip", "data-grip": name, cursor: `${name}-resize` }));
    if ((gx || width > 40) && (gy || height > 40)) {
      const [kx, ky] = [x + (gx * width) / 2, y + (gy * height) / 2];
      group.append(rectangle([kx - 4, ky - 4, kx + 4, ky + 4], { class: "knob", rx: 2 }));
    }
  }
}

export function startCanvas() {
  const canvas = byId("canvas");
  const scene = () => [openView(), state.selected, state.queue, state.zoom, state.canvasSize, state.dragFrame];
  new ResizeObserver(([{ contentRect }]) => update({ canvasSize: [contentRect.width, contentRect.height] })).observe(
    canvas.parentElement,
  );
  watch(scene, drawObject);
  watch(
    () => [state.hovered !== state.selected && !state.dragFrame && findPart(state.hovered), ...scene()],
    (part) => drawOutline(byId("hover"), part),
  );
  watch(
    () => [state.showBoxes, Boolean(findPart(state.hovered))],
    (boxes, aiming) => setAttributes(canvas, { "data-boxes": boxes, "data-aiming": aiming }),
  );
}
