// Starts the page, and wires the buttons that belong to no panel.

import { describeModel } from "./api.js";
import "./canvas.js";
import { editor } from "./editor.js";
import { byId } from "./elements.js";
import { startFiles } from "./files.js";
import { showSimilar, startGallery } from "./gallery.js";
import { startInspector } from "./inspector.js";
import "./keyboard.js";

const SAVED = "opal-studio-1"; // a reload keeps the object that is being edited

function showTab(name) {
  document.body.dataset.tab = name;
  for (const tab of document.querySelectorAll("nav button")) tab.setAttribute("aria-pressed", tab.dataset.tab === name);
}

for (const tab of document.querySelectorAll("nav button")) tab.addEventListener("click", () => showTab(tab.dataset.tab));
byId("undo").addEventListener("click", () => editor.undo());
byId("redo").addEventListener("click", () => editor.redo());
byId("reshuffle").addEventListener("click", () => editor.reshuffle());
byId("similar").addEventListener("click", () => {
  showTab("generate");
  showSimilar();
});
byId("edit-error").querySelector("button").addEventListener("click", () => editor.report(null));

editor.addEventListener("problem", ({ detail }) => {
  byId("edit-error").hidden = !detail;
  byId("edit-error").firstElementChild.textContent = detail;
});
editor.addEventListener("change", () => {
  const { doc, past, future } = editor;
  byId("undo").disabled = !past.length;
  byId("redo").disabled = !future.length;
  byId("download").disabled = byId("similar").disabled = !doc;
  byId("reshuffle").disabled = !doc || doc.parts.every((part) => part.locked);
});
addEventListener("pagehide", () => {
  if (editor.doc) sessionStorage.setItem(SAVED, JSON.stringify(editor.doc));
});

try {
  const { categories, formats } = await describeModel();
  startInspector(categories);
  startFiles(formats);
  const saved = JSON.parse(sessionStorage.getItem(SAVED));
  if (saved && !saved.preview && categories.some(({ name }) => name === saved.layout.category)) editor.open(saved);
  startGallery(categories);
} catch (error) {
  editor.report(error.message);
}
