// The list of the open object's parts, with their locks and bins, and the parts that can be added.

import { add, addable, remove, toggleLock } from "./edits.js";
import { byId, html, icon, setAttributes, showList, singleClick, swatchAndName } from "./elements.js";
import { findPart, openView, state, update, watch } from "./store.js";
import { select } from "./works.js";

/** The parts by label and then from the left: the order of the list, and of `[` and `]`. */
export function listedParts({ parts, layout }) {
  const value = (part) => layout.labels.indexOf(part.name);
  return parts.toSorted((a, b) => value(a) - value(b) || a.title.localeCompare(b.title, undefined, { numeric: true }));
}

function row({ id }) {
  return html(
    "li",
    { onpointerenter: () => update({ hovered: id }), onpointerleave: () => update({ hovered: null }) },
    html("button", { class: "quiet pick", onclick: () => select(id) }, ...swatchAndName()),
    html(
      "button",
      { class: "quiet lock", title: "Lock (L)", onclick: () => toggleLock(findPart(id)) },
      icon("unlocked"),
    ),
    html(
      "button",
      { class: "quiet remove", title: "Remove (Delete)", onclick: singleClick(() => remove(findPart(id))) },
      icon("remove"),
    ),
  );
}

function refreshRow({ children: [pick, lock, bin] }, { id, title, colour, locked }) {
  setAttributes(pick, { "aria-pressed": `${id === state.selected}`, colour }).lastChild.textContent = title;
  setAttributes(lock, { "aria-label": `Lock ${title}`, "aria-pressed": `${locked}` });
  lock.querySelector("use").setAttribute("href", locked ? "#icon-locked" : "#icon-unlocked");
  setAttributes(bin, { "aria-label": `Remove ${title}`, disabled: locked || openView().parts.length === 1 });
}

function addButton({ name, colour }) {
  const attributes = { class: "chip", "aria-label": `Add ${name}`, onclick: singleClick(() => add(name)) };
  return html("button", attributes, ...swatchAndName(colour, name), icon("add"));
}

function draw(view) {
  if (!view) return;
  const missing = addable(view);
  showList(byId("legend"), listedParts(view), (part) => part.id, row, refreshRow);
  showList(byId("addable"), missing, ({ name }) => `${view.layout.category}/${name}`, addButton);
  byId("adding").hidden = !missing.length;
}

export function startInspector() {
  watch(() => [openView(), state.selected], draw);
  watch(
    () => [state.selected],
    () => byId("legend").querySelector(".pick[aria-pressed=true]")?.scrollIntoView({ block: "nearest" }),
  );
}
