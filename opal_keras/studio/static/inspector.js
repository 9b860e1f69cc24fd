// The legend with its lock and remove buttons, the parts that can be added, and the selected box in numbers.

import { centreAndSize, fromCentreAndSize } from "./boxes.js";
import { editor } from "./editor.js";
import { byId, html, icon, refill } from "./elements.js";

const fields = [...byId("box").querySelectorAll("input")];
let listed = null;

const swatchAndName = (colour, name) => [html("span", { class: "swatch", colour }), html("span", { class: "name" }, name)];

/** Positions in `doc.parts`, by label and then from the left: the order of the legend and of `[` and `]`. */
export function legendOrder({ parts, layout }) {
  const value = (i) => layout.labels.indexOf(parts[i].name);
  const byTitle = (a, b) => parts[a].title.localeCompare(parts[b].title, undefined, { numeric: true });
  return [...parts.keys()].sort((a, b) => value(a) - value(b) || byTitle(a, b));
}

function row(i) {
  const { parts } = editor.doc;
  const { title, colour, locked } = parts[i];
  const button = (kind, attributes, ...children) =>
    html("button", { class: `quiet ${kind}`, "data-key": `${kind}${i}`, ...attributes }, ...children);
  const pick = { "aria-pressed": `${i === editor.selected}`, onclick: () => editor.select(i) };
  const lock = { "aria-label": `Lock ${title}`, "aria-pressed": `${locked}`, onclick: () => editor.toggleLock(i) };
  const remove = { "aria-label": `Remove ${title}`, disabled: locked || parts.length === 1, onclick: () => editor.remove(i) };
  return html(
    "li",
    {},
    button("pick", pick, ...swatchAndName(colour, title)),
    button("lock", { ...lock, title: "Lock (L)" }, icon(locked ? "locked" : "unlocked")),
    button("remove", { ...remove, title: "Remove (Delete)" }, icon("remove")),
  );
}

function addButtons(category) {
  const count = (name) => editor.doc.parts.filter((part) => part.name === name).length;
  const buttons = (category?.parts ?? [])
    .filter(({ name, capacity }) => count(name) < capacity)
    .map(({ name, colour }) => {
      const attributes = { class: "chip", "aria-label": `Add ${name}`, "data-key": name, onclick: () => editor.add(name) };
      return html("button", attributes, ...swatchAndName(colour, name), icon("add"));
    });
  return buttons.length ? buttons : [html("p", { class: "note" }, "It has every part that the model knows.")];
}

function showBox(part) {
  const values = part && centreAndSize(part.box);
  fields.forEach((field, i) => (field.value = part ? values[i].toFixed(2) : ""));
  byId("box").disabled = !part || part.locked;
  byId("box-title").textContent = part ? `Box of ${part.title}` : "Box";
  let hint = "Drag a part in the picture to move it. Lock the parts you like, and reshuffle the rest.";
  if (part) hint = part.locked ? "A locked part stays as it is." : "Pull an edge or a corner to resize. The arrow keys move it.";
  byId("hint").textContent = hint;
}

export function startInspector(categories) {
  editor.addEventListener("change", () => {
    const { doc, selected } = editor;
    if (!doc) return;
    showBox(editor.part);
    // Rebuilding a button between press and release would swallow the click.
    const summary = JSON.stringify([doc.layout.category, selected, doc.parts.map((p) => [p.title, p.colour, p.locked])]);
    if (summary === listed) return;
    listed = summary;
    refill(byId("legend"), legendOrder(doc).map(row));
    refill(byId("addable"), addButtons(categories.find(({ name }) => name === doc.layout.category)));
    const count = `${doc.parts.length} part${doc.parts.length === 1 ? "" : "s"}`;
    byId("caption").replaceChildren(html("b", {}, doc.layout.category), count);
  });
  fields.forEach((field, i) =>
    field.addEventListener("change", () => {
      const { part, selected } = editor;
      if (!part || Number.isNaN(field.valueAsNumber)) showBox(part);
      else editor.reshape(selected, fromCentreAndSize(centreAndSize(part.box).with(i, field.valueAsNumber)));
    }),
  );
}
