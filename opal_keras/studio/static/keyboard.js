// The shortcuts that the page's keyboard card lists.

import { centreAndSize, fromCentreAndSize, moved } from "./boxes.js";
import { cancelDrag } from "./canvas.js";
import { editor } from "./editor.js";
import { byId } from "./elements.js";
import { legendOrder } from "./inspector.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const SCALES = { "+": 1.1, "=": 1.1, "-": 1 / 1.1 };
const BUTTONS = { r: "reshuffle", s: "similar", g: "generate", b: "show-boxes", o: "open", d: "download", "?": "show-keys" };
const STEP = 0.02;

let gesture = Symbol(); // a key held down is one step in the history

function cycle(direction) {
  const order = legendOrder(editor.doc);
  const next = editor.part ? order.indexOf(editor.selected) + direction : Math.min(direction, 0);
  editor.select(order.at(next % order.length));
}

function boxAfter(key, { shiftKey, altKey }) {
  const { box } = editor.part;
  const [x, y, width, height] = centreAndSize(box);
  if (key in SCALES) return fromCentreAndSize([x, y, width * SCALES[key], height * SCALES[key]]);
  const [dx, dy] = ARROWS[key].map((sign) => sign * STEP * (shiftKey ? 5 : 1));
  return altKey ? fromCentreAndSize([x, y, width + dx, height + dy]) : moved(box, dx, dy);
}

function actionFor(event) {
  const key = event.key.toLowerCase();
  // Many keyboards type brackets with AltGr, which Windows reports as Ctrl and Alt.
  if ((event.ctrlKey && !event.altKey) || event.metaKey) {
    if (key === "z" && !event.shiftKey) return () => editor.undo();
    return key === "z" || key === "y" ? () => editor.redo() : null;
  }
  if (event.target.matches("select, input:not([type=checkbox])")) return null;
  if (key in BUTTONS && !event.altKey && !event.repeat) return () => byId(BUTTONS[key]).click();
  if (editor.doc && (key === "[" || key === "]")) return () => cycle(key === "]" ? 1 : -1);
  if (!editor.part || document.querySelector(":popover-open")) return null;
  if (key in ARROWS || key in SCALES) return () => editor.reshape(editor.selected, boxAfter(key, event), gesture);
  if (key === "l") return () => editor.toggleLock(editor.selected);
  if (key === "delete" || key === "backspace") return () => editor.remove(editor.selected);
  return key === "escape" ? () => cancelDrag() || editor.select(null) : null;
}

addEventListener("keydown", (event) => {
  if (!event.repeat) gesture = Symbol();
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
