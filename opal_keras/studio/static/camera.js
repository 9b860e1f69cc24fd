// Between the layout's units and the canvas' pixels.

import { centreAndSize, clamp } from "./boxes.js";
import { openView, state, update, wantedBox } from "./store.js";

const MARGIN = 1.14; // the artboard's side over the frame's
const ZOOM = [1, 12];

/** A part that is smaller than this many pixels is handled as if it were this large. */
export const SMALL = matchMedia("(pointer: coarse)").matches ? 40 : 24;

/** `scale` in pixels a unit, where the layout's `origin` lies, and the `artboard` as a box in pixels. */
export function camera() {
  const [width, height] = state.canvasSize;
  const [top, bottom] = height > 400 ? [40, 66] : [8, 54]; // room for the caption and the tools
  const side = Math.max(Math.min(width - 32, height - top - bottom), 40) * state.zoom.factor;
  const centre = [width / 2 + state.zoom.x, (height + top - bottom) / 2 + state.zoom.y];
  const [x, y, span] = centreAndSize(state.dragFrame ?? openView().frame);
  const scale = side / (span * MARGIN);
  const artboard = [centre[0] - side / 2, centre[1] - side / 2, centre[0] + side / 2, centre[1] + side / 2];
  return { scale, origin: [centre[0] - x * scale, centre[1] - y * scale], artboard };
}

export function onScreen(part) {
  const { scale, origin } = camera();
  return wantedBox(part).map((value, i) => value * scale + origin[i % 2]);
}

export function pan(right, down, factor = state.zoom.factor) {
  const reach = ((factor - 1) * Math.min(...state.canvasSize)) / 2;
  const [x, y] = [state.zoom.x + right, state.zoom.y + down].map((value) => clamp(value, [-reach, reach]));
  update({ zoom: { factor, x, y } });
}

/** Come closer by `ratio`, keeping the pixel (x, y) where it is. */
export function zoomAt(x, y, ratio) {
  const factor = clamp(state.zoom.factor * ratio, ZOOM);
  const [centreX, centreY] = centreAndSize(camera().artboard);
  const growth = factor / state.zoom.factor - 1;
  pan((centreX - x) * growth, (centreY - y) * growth, factor);
}

export const fit = () => pan(0, 0, 1);
