// Opening files, and downloading the open object.

import { Refusal } from "./api.js";
import { byId, html } from "./elements.js";
import { enqueue } from "./queue.js";
import { findWork, state, update, watch } from "./store.js";
import { openObject } from "./works.js";

async function base64(file) {
  const limit = state.model.maxFileBytes;
  if (file.size > limit) throw new Refusal(`The studio opens files of up to ${limit >> 20} MB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** Open a saved layout, or a label map with the lists of names among `files`. */
function open(files) {
  const [map, { category }] = [files.find(({ name }) => /\.png$/i.test(name)), state.request];
  const file = map ?? files[0];
  if (!file) return;
  const run = async (ask) => {
    const [content, lists] = [await base64(file), {}];
    for (const list of files.filter(({ name }) => /\.txt$/i.test(name))) lists[list.name] = await base64(list);
    openObject(await (map ? ask("open-map", { content, lists, category }) : ask("open", { content })));
  };
  enqueue({ label: `open ${file.name}`, run });
}

function download({ name, suffix }) {
  const [work, size] = [state.open, Number(byId("size").value)];
  const run = async (ask) => {
    const { layout } = findWork(work).view;
    const href = URL.createObjectURL(await ask("download", { layout, format: name, size }));
    html("a", { href, download: `${layout.category}-${name}${suffix}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  byId("downloads").hidePopover();
  enqueue({ label: "download", work, run });
}

function formatButton(format, i) {
  const attributes = { class: "quiet", autofocus: i === 0, "data-format": format.name, onclick: () => download(format) };
  return html("button", attributes, format.title, html("span", { class: "note" }, format.suffix.slice(1).toUpperCase()));
}

function stepThroughMenu(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const buttons = [...event.currentTarget.children];
  if (!step) return;
  event.preventDefault();
  buttons.at((buttons.indexOf(event.target) + step) % buttons.length).focus();
}

export function startFiles() {
  const input = byId("file");
  byId("open").onclick = () => input.click();
  input.onchange = () => {
    open([...input.files]);
    input.value = ""; // so that the same file can be opened again
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      update({ dropping: type === "dragover" });
      if (type === "drop") open([...event.dataTransfer.files]);
    });
  }
  byId("formats").append(...state.model.formats.map(formatButton));
  byId("formats").addEventListener("keydown", stepThroughMenu);
  watch(() => [state.dropping], (dropping) => byId("stage").classList.toggle("dropping", dropping));
}
