// The selected part's box in numbers. What is typed is a draft, which nothing overwrites, until it becomes an edit.

import { centreAndSize, fromCentreAndSize, LIMITS } from "./boxes.js";
import { reshape } from "./edits.js";
import { byId, setAttributes, showText, showValue } from "./elements.js";
import { selectedPart, state, update, wantedBox, watch } from "./store.js";

const NAMES = ["X", "Y", "The width", "The height"];
const fields = [...byId("box").querySelectorAll("input")];

function problem(i) {
  const [text, [low, high]] = [state.drafts[i], LIMITS[i]];
  const valid = text === undefined || (text !== "" && Number(text) >= low && Number(text) <= high);
  return valid ? null : `${NAMES[i]} is a number from ${low} to ${high}.`;
}

function dropDraft(i) {
  const { [i]: _, ...drafts } = state.drafts;
  update({ drafts });
}

function commit(i) {
  const [part, text] = [selectedPart(), state.drafts[i]];
  if (!part || text === undefined) return;
  if (problem(i)) return update({ refusedField: i });
  dropDraft(i);
  reshape(part, i < 2 ? "move" : "resize", (box) => fromCentreAndSize(centreAndSize(box).with(i, Number(text))));
}

function draw(part, drafts, _, follow, refused) {
  const values = part && centreAndSize(wantedBox(part));
  fields.forEach((field, i) => {
    const before = field.value;
    showValue(field, drafts[i] ?? (part ? values[i].toFixed(2) : ""));
    if (field === document.activeElement && Number(before) !== Number(field.value)) field.select(); // typing replaces it
    field.setAttribute("aria-invalid", i === refused && Boolean(problem(i)));
  });
  byId("box").disabled = !part || part.locked;
  byId("box-title").textContent = part ? `Box of ${part.title}` : "Box";
  byId("follow").checked = follow;
  showText(byId("box-error"), refused !== null && problem(refused));
  let hint = "Drag a part to move it. Lock the parts you like, and reshuffle the rest.";
  if (part)
    hint = part.locked
      ? "A locked part stays as it is."
      : "Pull an edge or a corner to resize. The arrow keys move it.";
  showText(byId("hint"), byId("box-error").hidden && hint);
}

export function startFields() {
  fields.forEach((field, i) =>
    setAttributes(field, {
      min: LIMITS[i][0],
      max: LIMITS[i][1],
      oninput: () => update({ drafts: { ...state.drafts, [i]: field.value }, refusedField: null }),
      onchange: () => commit(i),
      onblur: () => commit(i),
      onkeydown: ({ key }) => key !== "Escape" || dropDraft(i),
    }),
  );
  byId("follow").onchange = ({ target }) => update({ follow: target.checked });
  watch(() => [selectedPart(), state.drafts, state.queue, state.follow, state.refusedField], draw);
}
