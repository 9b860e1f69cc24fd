// The shortcuts that the page's keyboard card lists.

import { grown, moved } from "./boxes.js";
import { remove, reshape, scale, toggleLock } from "./edits.js";
import { byId } from "./elements.js";
import { listedParts } from "./inspector.js";
import { cancelDrag } from "./pointer.js";
import { openView, selectedPart } from "./store.js";
import { select } from "./works.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const SCALES = { "+": 1.1, "=": 1.1, "-": 1 / 1.1 };
const BUTTONS = {
  r: "reshuffle",
  s: "similar",
  m: "mirror",
  k: "keep",
  g: "generate",
  f: "follow",
  b: "show-boxes",
  0: "fit",
  o: "open",
  d: "download",
  "?": "show-keys",
};
const STEP = 0.02;

let gesture = Symbol(); // a key held down is one step in the history

const click = (id) => () => byId(id).click();

function cycle(direction) {
  const parts = listedParts(openView());
  const next = selectedPart() ? parts.indexOf(selectedPart()) + direction : Math.min(direction, 0);
  select(parts.at(next % parts.length).id);
}

function nudge(part, key, { shiftKey, altKey, ctrlKey, metaKey }) {
  const [dx, dy] = ARROWS[key].map((sign) => sign * STEP * (shiftKey ? 5 : 1));
  const [verb, change] = altKey ? ["resize", grown] : ["move", moved];
  reshape(part, verb, (box) => change(box, dx, dy), { gesture, alone: ctrlKey || metaKey });
}

function actionFor(event) {
  const [key, part, { target }] = [event.key.toLowerCase(), selectedPart(), event];
  if (target.matches("input[type=text], input[type=number]")) return null;
  const inMenu = document.querySelector(":popover-open");
  const hasArrows = inMenu || target.matches("select, input[type=range]");
  if (part && key in ARROWS && !hasArrows) return () => nudge(part, key, event);
  // Many keyboards type brackets with AltGr, which Windows reports as Ctrl and Alt.
  if ((event.ctrlKey && !event.altKey) || event.metaKey) {
    if (key === "z" && !event.shiftKey) return click("undo");
    return key === "z" || key === "y" ? click("redo") : null;
  }
  if (target.matches("select")) return null;
  if (key in BUTTONS && !event.altKey && !event.repeat) return click(BUTTONS[key]);
  if (openView() && (key === "[" || key === "]")) return () => cycle(key === "]" ? 1 : -1);
  if (!part || inMenu) return null;
  if (key in SCALES) return () => scale(part, SCALES[key], gesture);
  if (event.repeat) return null;
  if (key === "l") return () => toggleLock(part);
  if (key === "delete" || key === "backspace") return () => remove(part);
  return key === "escape" ? () => cancelDrag() || select(null) : null;
}

export function startKeyboard() {
  addEventListener("keydown", (event) => {
    if (!event.repeat) gesture = Symbol();
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
