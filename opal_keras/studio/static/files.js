// Opening a saved layout, and downloading the open one.

import { encode, readLayout } from "./api.js";
import { editor } from "./editor.js";
import { byId, html } from "./elements.js";

async function open(file) {
  try {
    if (file) editor.open(await readLayout(file));
  } catch (error) {
    editor.report(`Cannot open ${file.name}. ${error.message}`);
  }
}

async function download({ name, suffix }) {
  byId("downloads").hidePopover();
  try {
    const { layout } = await editor.settled();
    const href = URL.createObjectURL(await encode(layout, name, Number(byId("size").value)));
    html("a", { href, download: `${layout.category}-${name}${suffix}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    editor.report(error.message);
  }
}

export function startFiles(formats) {
  const [input, main] = [byId("file"), document.querySelector("main")];
  byId("open").addEventListener("click", () => input.click());
  input.addEventListener("change", async () => {
    await open(input.files[0]);
    input.value = ""; // so that the same file can be opened again
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      main.classList.toggle("dropping", type === "dragover");
      if (type === "drop") open(event.dataTransfer.files[0]);
    });
  }
  for (const format of formats) {
    const attributes = { class: "quiet", "data-format": format.name, onclick: () => download(format) };
    const kind = html("span", { class: "note" }, format.suffix.slice(1).toUpperCase());
    byId("formats").append(html("button", attributes, format.title, kind));
  }
}
