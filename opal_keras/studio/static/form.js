// The request form, and the gallery below it.

import { byId, html, picture, showList, showText, showValue } from "./elements.js";
import {
  changeChoice,
  changeRequest,
  currentChoice,
  draftRequest,
  GALLERY,
  generate,
  generateNext,
  named,
  requestProblem,
} from "./request.js";
import { findCategory, openView, state, watch } from "./store.js";
import { openObject } from "./works.js";

const WORDS = new Map([
  ["", "any"],
  ["true", "yes"],
  ["false", "no"],
]);

/** The choice's `list`, in which `name` now has these fields, or no entry if there are none. */
function choose(list, name, fields) {
  const others = currentChoice()[list].filter((entry) => entry.name !== name);
  changeChoice({ [list]: fields ? [...others, { name, ...fields }] : others });
}

function attributeField({ name, values, default: usual }) {
  const options = (usual ? values : ["", ...values]).map((value) => new Option(WORDS.get(value) ?? value, value));
  const onchange = ({ target: { value } }) => choose("where", name, value !== usual && { value });
  return html(
    "label",
    { class: "field" },
    html("span", { class: "name" }, name),
    html("select", { "aria-label": name, onchange }, ...options),
  );
}

function partChip({ name, colour, capacity }) {
  const tick = html("input", { type: "checkbox", onchange: () => choose("parts", name, tick.checked && { count: 0 }) });
  const chip = html("span", { class: "chip", colour }, html("label", {}, tick, html("span", { class: "name" }, name)));
  if (capacity > 1) {
    const counts = Array.from({ length: capacity + 1 }, (_, count) => new Option(count ? `× ${count}` : "any", count));
    const onchange = ({ target }) => choose("parts", name, { count: Number(target.value) });
    chip.append(html("select", { "aria-label": `Count of ${name}`, onchange }, ...counts));
  }
  return chip;
}

function drawForm({ category, seed, temperature }) {
  const { parts, attributes } = findCategory(category);
  const choice = currentChoice();
  const keyOf = ({ name }) => `${category}/${name}`;
  showValue(byId("category"), category);
  showList(byId("where"), attributes, keyOf, attributeField, (field, attribute) => {
    field.querySelector("select").value = named(choice.where, attribute.name)?.value ?? attribute.default;
  });
  byId("automatic").checked = byId("wanted").hidden = choice.automatic;
  showList(byId("wanted"), parts, keyOf, partChip, (chip, { name }) => {
    const wanted = named(choice.parts, name);
    chip.querySelector("input").checked = Boolean(wanted);
    for (const count of chip.querySelectorAll("select")) count.value = wanted?.count ?? 0;
  });
  showValue(byId("seed"), seed);
  showValue(byId("temperature"), String(temperature));
  byId("variety").value = temperature.toFixed(1);
  showText(byId("request-error"), requestProblem());
}

function drawGallery({ title, views }) {
  const thumbnail = (view, i) =>
    html(
      "button",
      { "aria-label": `${view.layout.category} ${i + 1}`, onclick: () => openObject(view) },
      picture(view),
    );
  byId("gallery-title").textContent = title;
  byId("gallery").replaceChildren(...views.map(thumbnail));
}

function markOpen({ views }, layout) {
  views.forEach((view, i) => byId("gallery").children[i].setAttribute("aria-pressed", view.layout === layout));
}

export function startForm() {
  const [category, seed, temperature] = ["category", "seed", "temperature"].map(byId);
  category.append(...state.model.categories.map(({ name }) => new Option(name, name)));
  category.onchange = () => changeRequest({ category: category.value });
  byId("automatic").onchange = ({ target }) => changeChoice({ automatic: target.checked });
  seed.oninput = () => draftRequest({ seed: seed.value });
  temperature.oninput = () => draftRequest({ temperature: temperature.valueAsNumber });
  seed.onchange = temperature.onchange = generate;
  byId("generate").onclick = generateNext;

  watch(() => [state.request], drawForm);
  watch(() => [state.gallery], drawGallery);
  watch(() => [state.gallery, openView()?.layout], markOpen);
  watch(
    () => [state.queue.some(({ gesture }) => gesture === GALLERY)],
    (busy) => byId("gallery").setAttribute("aria-busy", busy),
  );
}
