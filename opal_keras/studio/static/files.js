// Opening files, and downloading the open object.

import { Refusal } from "./api.js";
import { byId, html } from "./elements.js";
import { enqueue } from "./queue.js";
import { findWork, state, update, watch } from "./store.js";
import { openObject } from "./works.js";

async function base64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

function open(files) {
  const [{ category }, limit] = [state.request, state.model.maxFileBytes];
  const run = async (ask) => {
    if (files.reduce((sum, file) => sum + file.size, 0) > limit)
      throw new Refusal(`The studio opens files of up to ${limit >> 20} MB.`);
    const entries = await Promise.all(files.map(async (file) => [file.name, await base64(file)]));
    openObject(await ask("open", { files: Object.fromEntries(entries), category }));
    if (files.length === 1 && /\.png$/i.test(names)) {
      update({
        notice: { text: `No labels.txt came with ${names}, so its values were read as those of “${category}”.` },
      });
    }
  };
  const names = files.length > 2 ? `${files.length} files` : files.map((file) => file.name).join(" and ");
  if (files.length) enqueue({ label: `open ${names}`, run });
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
  const attributes = {
    class: "quiet",
    autofocus: i === 0,
    "data-format": format.name,
    onclick: () => download(format),
  };
  return html(
    "button",
    attributes,
    format.title,
    html("span", { class: "note" }, format.suffix.slice(1).toUpperCase()),
  );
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
  watch(
    () => [state.dropping],
    (dropping) => byId("stage").classList.toggle("dropping", dropping),
  );
}
