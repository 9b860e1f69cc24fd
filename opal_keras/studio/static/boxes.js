// Arithmetic on boxes, which are [x0, y0, x1, y1] in the layout's units: an unedited object spans -1 to 1.

const SMALLEST = 0.02;

export const centreAndSize = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0];

export function fromCentreAndSize([x, y, width, height]) {
  const [across, down] = [width, height].map((side) => Math.max(side, SMALLEST) / 2);
  return [x - across, y - down, x + across, y + down];
}

export const moved = ([x0, y0, x1, y1], dx, dy) => [x0 + dx, y0 + dy, x1 + dx, y1 + dy];

/** Pull the grip at (gx, gy), each -1, 0 or 1, by (dx, dy). The opposite side stays. */
export function resized(box, [gx, gy], dx, dy, proportional) {
  const [x, y, width, height] = centreAndSize(box);
  let [w, h] = [Math.max(width + gx * dx, SMALLEST), Math.max(height + gy * dy, SMALLEST)];
  if (proportional) {
    const factor = Math.max(gx ? w / width : 0, gy ? h / height : 0);
    [w, h] = [width * factor, height * factor];
  }
  return fromCentreAndSize([x + (gx * (w - width)) / 2, y + (gy * (h - height)) / 2, w, h]);
}

/** The SVG transform that lays one box over another. */
export function mapping([a0, b0, a1, b1], [x0, y0, x1, y1]) {
  return `translate(${x0} ${y0}) scale(${(x1 - x0) / (a1 - a0)} ${(y1 - y0) / (b1 - b0)}) translate(${-a0} ${-b0})`;
}
