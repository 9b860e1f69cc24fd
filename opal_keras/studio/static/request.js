// What the user asks the model for, and the actions that fill the gallery.
//
// Each category has its own choice: {category, automatic, parts: [{name, count}], where: [{name, value}]}.
// A count of 0 leaves the number to the model.

import { randomSeed } from "./api.js";
import { enqueue } from "./queue.js";
import { findCategory, findWork, openWork, state, update } from "./store.js";
import { openObject } from "./works.js";

const MAX_SEED = 2 ** 31 - 1;
export const GALLERY = Symbol("the gesture of every action that fills the gallery");

export const named = (items, name) => items.find((item) => item.name === name);

/** The request that was saved last time, as far as this model can follow it. */
export function restoredRequest(saved = {}) {
  const { category, seed = "0", temperature = 1, choices = [] } = saved;
  return {
    category: findCategory(category) ? category : state.model.first,
    seed: isSeed(seed) ? seed : "0",
    temperature,
    choices: choices.filter(({ automatic, parts }) => automatic || parts.length),
  };
}

/** The choice for the current category. It may have been made with another model. */
export function currentChoice() {
  const { name, parts, attributes } = findCategory(state.request.category);
  const usual = parts.filter((part) => part.usual).map(({ name }) => ({ name, count: 0 }));
  const choice = state.request.choices.find(({ category }) => category === name) ?? {
    automatic: true,
    parts: usual,
    where: [],
  };
  return {
    category: name,
    automatic: choice.automatic,
    parts: choice.parts.filter(({ name, count }) => named(parts, name)?.capacity >= count),
    where: choice.where.filter(({ name, value }) => named(attributes, name)?.values.includes(value)),
  };
}

export function changeChoice(changes) {
  const choice = { ...currentChoice(), ...changes };
  changeRequest({ choices: [...state.request.choices.filter(({ category }) => category !== choice.category), choice] });
}

/** Change the request while its control is still in use. No gallery is made yet. */
export const draftRequest = (changes) =>
  update({ request: { ...state.request, ...changes }, seedTyped: state.seedTyped || "seed" in changes });

export function changeRequest(changes) {
  update({ request: { ...state.request, ...changes } });
  generate();
}

const isSeed = (text) => /^\d+$/.test(text.trim()) && Number(text) <= MAX_SEED;

export function requestProblem() {
  const { automatic, parts } = currentChoice();
  if (!isSeed(state.request.seed)) return `The seed is a whole number from 0 to ${MAX_SEED.toLocaleString("en")}.`;
  return automatic || parts.length ? null : "Tick at least one part.";
}

/** A new gallery: from the seed that was typed, or else from the next one. */
export function generateNext() {
  const { seed } = state.request;
  const keep = state.seedTyped || requestProblem();
  update({ seedTyped: false });
  changeRequest({ seed: keep ? seed : String((Number(seed) + 1) % (MAX_SEED + 1)) });
}

const fillGallery = (action, run) => enqueue({ ...action, gesture: GALLERY, disposable: true, run });

export function generate() {
  if (requestProblem()) return;
  const { category, automatic, parts, where } = currentChoice();
  const request = {
    category,
    parts: automatic ? null : parts.map(({ name, count }) => (count ? `${name}=${count}` : name)),
    where: where.length ? Object.fromEntries(where.map(({ name, value }) => [name, value])) : null,
    seed: Number(state.request.seed),
    temperature: state.request.temperature,
  };
  const { open } = state;
  fillGallery({ label: "generate" }, async (ask) => {
    const views = await ask("generate", request);
    const switched = open === state.open && (state.gallery.category ?? category) !== category;
    const untouched =
      (openWork()?.preview ?? true) && !state.dragFrame && !state.queue.some(({ work }) => work === state.open);
    update({ gallery: { title: "Gallery", category, views } });
    if (switched || untouched) openObject(finest(views), { preview: true });
  });
}

/** Among the objects with the fewest flaws, the first with the most parts. */
const finest = (views) =>
  views.toSorted((a, b) => a.flaws.length - b.flaws.length || b.parts.length - a.parts.length)[0];

export function showSimilar() {
  const work = state.open;
  update({ tab: "generate" });
  fillGallery({ label: "find similar objects", work }, async (ask) => {
    const views = await ask("similar", { layout: findWork(work).view.layout, seed: randomSeed() });
    update({ gallery: { ...state.gallery, title: "Similar objects", views } });
  });
}
