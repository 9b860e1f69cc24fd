// The large picture, in which boxes are dragged and resized.

import { centreAndSize, mapping, moved, resized } from "./boxes.js";
import { editor } from "./editor.js";
import { byId, shape, svg } from "./elements.js";

const GRIPS = { n: [0, -1], e: [1, 0], s: [0, 1], w: [-1, 0], nw: [-1, -1], ne: [1, -1], se: [1, 1], sw: [-1, 1] };
const MARGIN = 1.14; // the artboard's side over the frame's
const SLACK = 3; // pixels that a click may wander before it is a drag
const REACH = matchMedia("(pointer: coarse)").matches ? 14 : 7;

const canvas = byId("canvas");
let camera = null;
let drag = null;

const onScreen = (box) => box.map((value, i) => value * camera.zoom + camera.origin[i % 2]);
const rectangle = ([x0, y0, x1, y1], attributes) =>
  svg("rect", { x: x0, y: y0, width: x1 - x0, height: y1 - y0, ...attributes });
const area = ({ box: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);

function fitCamera(frame) {
  const { width, height } = canvas.getBoundingClientRect();
  const [top, bottom] = height > 480 ? [44, 72] : [12, 60]; // room for the caption and the tools
  const side = Math.max(Math.min(width - 32, height - top - bottom), 40);
  const [left, upper] = [(width - side) / 2, (height + top - bottom - side) / 2];
  const [x, y, span] = centreAndSize(frame);
  const zoom = side / (span * MARGIN);
  camera = { zoom, origin: [left + side / 2 - x * zoom, upper + side / 2 - y * zoom] };
  for (const [key, value] of Object.entries({ x: left, y: upper, width: side, height: side })) {
    byId("artboard").setAttribute(key, value);
  }
}

function draw() {
  const { doc } = editor;
  if (!doc) return;
  if (!drag) fitCamera(doc.frame);
  const fromGrid = mapping([0, 0, doc.grid, doc.grid], doc.frame);
  // Until its redraw arrives, a part's old outline stretches with its box.
  const shapes = doc.parts.map((part, i) => {
    const transform = `${mapping(doc.layout.parts[i].box, onScreen(part.box))} ${fromGrid}`;
    const element = shape(part, { transform, "data-part": i });
    element.classList.toggle("locked", part.locked);
    return element;
  });
  // Small boxes lie on top, where they can be picked.
  const boxes = [...doc.parts.entries()]
    .sort(([, a], [, b]) => area(b) - area(a))
    .map(([i, part]) => rectangle(onScreen(part.box), { colour: part.colour, "data-part": i, class: part.locked && "locked" }));
  byId("shapes").replaceChildren(...shapes);
  byId("boxes").replaceChildren(...boxes);
  drawSelection(editor.part);
  canvas.setAttribute("aria-busy", editor.busy);
}

function drawSelection(part) {
  const group = byId("selection");
  group.replaceChildren();
  if (!part) return;
  const box = onScreen(part.box);
  const [x, y, width, height] = centreAndSize(box);
  const label = svg("text", { x: box[0] + 6, y: box[1] - 13 }, part.title + (part.locked ? " · locked" : ""));
  group.classList.toggle("locked", part.locked);
  group.append(rectangle(box, { class: "outline" }), label);
  const tag = [box[0], box[1] - 26, box[0] + label.getComputedTextLength() + 12, box[1] - 8];
  label.before(rectangle(tag, { class: "tag", rx: 4 }));
  if (part.locked) return;
  // A grip reaches only a quarter of the way in, so that a thin box can still be moved.
  const span = (side, centre, size) => {
    const inner = size / 2 - Math.min(REACH, size / 4);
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

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || drag || !editor.doc) return;
  const { part, grip } = event.target.dataset;
  canvas.focus(); // commits a number that was being typed, while its part is still selected
  canvas.setPointerCapture(event.pointerId);
  if (!grip) editor.select(part === undefined ? null : Number(part));
  if (!editor.part) return;
  const { pointerId, clientX, clientY } = event;
  drag = { pointerId, clientX, clientY, grip: GRIPS[grip], box: editor.part.box, source: editor.doc.source };
});

canvas.addEventListener("pointermove", (event) => {
  if (event.pointerId !== drag?.pointerId) return;
  if (drag.source !== editor.doc.source || !editor.part) return endDrag();
  const [right, down] = [event.clientX - drag.clientX, event.clientY - drag.clientY];
  drag.started ||= Math.hypot(right, down) > SLACK;
  if (!drag.started) return;
  const [dx, dy] = [right / camera.zoom, down / camera.zoom];
  const box = drag.grip ? resized(drag.box, drag.grip, dx, dy, event.shiftKey) : moved(drag.box, dx, dy);
  editor.reshape(editor.selected, box, drag);
});

function endDrag() {
  drag = null;
  draw();
}

/** Put a box that is being dragged back. Returns whether there was one. */
export function cancelDrag() {
  if (!drag) return false;
  editor.cancel(drag);
  endDrag();
  return true;
}

canvas.addEventListener("pointerup", (event) => event.pointerId === drag?.pointerId && endDrag());
canvas.addEventListener("pointercancel", cancelDrag);
editor.addEventListener("change", draw);
new ResizeObserver(draw).observe(canvas.parentElement);

byId("show-boxes").addEventListener("click", ({ currentTarget }) => {
  currentTarget.setAttribute("aria-pressed", !canvas.classList.toggle("plain"));
});
