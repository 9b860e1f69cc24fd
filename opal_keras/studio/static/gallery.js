// The request form and the gallery that it fills.

import { call, randomSeed } from "./api.js";
import { editor } from "./editor.js";
import { byId, html, shape, svg } from "./elements.js";

const COUNT = 12;
let views = [];
let latest = 0;
let shown = null; // the last request that was made

function partChip({ name, colour, capacity, usual }) {
  const tick = html("input", { type: "checkbox", value: name, checked: usual });
  const chip = html("span", { class: "chip", colour }, html("label", {}, tick, html("span", { class: "name" }, name)));
  if (capacity > 1) {
    const counts = Array.from({ length: capacity }, (_, i) => new Option(`× ${i + 1}`, `=${i + 1}`));
    const onchange = () => (tick.checked = true);
    chip.append(html("select", { "aria-label": `Count of ${name}`, onchange }, new Option("any", ""), ...counts));
  }
  return chip;
}

function wantedParts() {
  if (byId("automatic").checked) return null;
  return [...byId("wanted").querySelectorAll("input:checked")].map(
    (tick) => tick.value + (tick.closest(".chip").querySelector("select")?.value ?? ""),
  );
}

/** Fill the gallery, unless a later request has been made meanwhile. Returns whether it did. */
async function fill(title, name, request) {
  const number = ++latest;
  const [gallery, problem] = [byId("gallery"), byId("request-error")];
  gallery.setAttribute("aria-busy", true);
  const answer = await call(name, { ...request, count: COUNT }).catch((error) => error);
  if (number !== latest) return false;
  gallery.setAttribute("aria-busy", false);
  problem.hidden = !(answer instanceof Error);
  problem.textContent = answer.message ?? "";
  if (!problem.hidden) return false;
  views = answer;
  byId("gallery-title").textContent = title;
  gallery.replaceChildren(...views.map(thumbnail));
  markOpen();
  return true;
}

function thumbnail(view, i) {
  const picture = svg("svg", { viewBox: `0 0 ${view.grid} ${view.grid}` }, ...view.parts.map((part) => shape(part)));
  return html("button", { "aria-label": `${view.layout.category} ${i + 1}`, onclick: () => editor.open(view) }, picture);
}

function markOpen() {
  views.forEach((view, i) => byId("gallery").children[i].setAttribute("aria-pressed", view.layout === editor.doc?.source));
}

async function generate() {
  const newCategory = shown !== null && shown.category !== byId("category").value;
  shown = {
    category: byId("category").value,
    parts: wantedParts(),
    seed: Number(byId("seed").value),
    temperature: Number(byId("temperature").value),
  };
  // The first object goes on the canvas, unless the user has put one of this category there.
  if ((await fill("Gallery", "generate", shown)) && (newCategory || (editor.doc?.preview ?? true))) {
    editor.open(views[0], { preview: true });
  }
}

export async function showSimilar() {
  const { layout } = await editor.settled();
  if (await fill("Similar objects", "vary", { layout, seed: randomSeed() })) {
    byId("gallery").scrollIntoView({ block: "nearest" });
  }
}

export function startGallery(categories) {
  const [form, category, seed] = [byId("request"), byId("category"), byId("seed")];
  const listParts = () => byId("wanted").replaceChildren(...categories[category.selectedIndex].parts.map(partChip));
  category.append(...categories.map(({ name }) => new Option(name, name)));
  category.value = editor.doc?.layout.category;
  category.selectedIndex = Math.max(category.selectedIndex, 0);
  category.addEventListener("change", () => {
    byId("automatic").checked = true;
    listParts();
  });
  byId("wanted").addEventListener("change", () => (byId("automatic").checked = false));
  // A seed that has just been typed is the one to use, so the press must not submit it by taking the focus.
  byId("generate").addEventListener("mousedown", (event) => event.preventDefault());
  byId("generate").addEventListener("click", ({ currentTarget }) => {
    if (Number(seed.value) === shown.seed) seed.value = seed.checkValidity() ? (shown.seed + 1) % 2 ** 31 : 0;
    currentTarget.focus();
    generate();
  });
  form.addEventListener("change", generate);
  form.addEventListener("submit", (event) => event.preventDefault());
  editor.addEventListener("change", markOpen);
  listParts();
  generate();
}
