// Arithmetic on boxes, which are [x0, y0, x1, y1] in the layout's units: an unedited object spans -1 to 1.

/** The least and the most for each number of `centreAndSize`. */
export const LIMITS = [
  [-3, 3],
  [-3, 3],
  [0.01, 4],
  [0.01, 4],
];
const ROUNDING = 1e-9;

export const centreAndSize = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0];
export const fromCentreAndSize = ([x, y, width, height]) => [
  x - width / 2,
  y - height / 2,
  x + width / 2,
  y + height / 2,
];

export const clamp = (value, [low, high]) => Math.min(Math.max(value, low), high);
const excess = (value, i) => Math.abs(value - clamp(value, LIMITS[i]));

/** Why a box may not change in this way, if it may not. One that is past a limit already may stay or come closer. */
export function boxProblem(before, after) {
  const [old, wanted] = [before, after].map(centreAndSize);
  const i = wanted.findIndex((value, i) => excess(value, i) > excess(old[i], i) + ROUNDING);
  if (i < 0) return null;
  return i < 2 ? "It would be too far out." : `It would be too ${wanted[i] < old[i] ? "small" : "large"}.`;
}

/** A box's number `i`, changed by `step` but no further past its limits than it is. */
const stepped = (value, step, i) => clamp(value + step, [Math.min(value, LIMITS[i][0]), Math.max(value, LIMITS[i][1])]);

export function moved(box, dx, dy) {
  const [x, y] = centreAndSize(box);
  const steps = [stepped(x, dx, 0) - x, stepped(y, dy, 1) - y];
  return box.map((value, i) => value + steps[i % 2]);
}

export function scaled(box, factor) {
  const [x, y, width, height] = centreAndSize(box);
  return fromCentreAndSize([x, y, width * factor, height * factor]);
}

export function grown(box, dx, dy) {
  const [x, y, width, height] = centreAndSize(box);
  return fromCentreAndSize([x, y, stepped(width, dx, 2), stepped(height, dy, 3)]);
}

/** Pull the grip at (gx, gy), each -1, 0 or 1, by (dx, dy). The opposite side stays. */
export function resized(box, [gx, gy], dx, dy, proportional) {
  const [x, y, width, height] = centreAndSize(box);
  let [wider, taller] = [gx * dx, gy * dy];
  if (proportional) {
    const growth = Math.max(gx ? wider / width : -1, gy ? taller / height : -1);
    [wider, taller] = [width * growth, height * growth];
  }
  const [w, h] = [stepped(width, wider, 2), stepped(height, taller, 3)];
  return fromCentreAndSize([x + (gx * (w - width)) / 2, y + (gy * (h - height)) / 2, w, h]);
}

/** The SVG transform that lays one box over another. */
export function mapping([a0, b0, a1, b1], [x0, y0, x1, y1]) {
  return `translate(${x0} ${y0}) scale(${(x1 - x0) / (a1 - a0)} ${(y1 - y0) / (b1 - b0)}) translate(${-a0} ${-b0})`;
}
