// The edits of the open object, as actions for the queue. The server does them; a refused one changes nothing.

import { randomSeed, Refusal } from "./api.js";
import { boxProblem, scaled } from "./boxes.js";
import { enqueue } from "./queue.js";
import { findCategory, findWork, sameItems, state, update } from "./store.js";
import { commit, identified, revert, startOf } from "./works.js";

/** Queue a call of `route`. `details(view)` gives its arguments when its turn has come, or null if nothing is to do. */
function edit(route, action, details = () => ({})) {
  const work = state.open;
  const run = async (ask) => {
    const { view } = startOf(findWork(work), action.fromStart && action.gesture);
    const request = details(view);
    if (!request) return;
    const edited = identified(await ask(route, { layout: view.layout, seed: randomSeed(), ...request }), view);
    commit(work, edited, action.gesture);
    const added = edited.parts[edited.origins.indexOf(null)];
    if (added && work === state.open && state.queue.length === 1) update({ selected: added.id, drafts: {} });
  };
  enqueue({ ...action, work, run });
}

/** An edit of one part, wherever that stands by then. If it is gone, nothing is left to do. */
function editPart(route, verb, { id, title }, action, details) {
  edit(route, { label: `${verb} ${title}`, part: id, ...action }, (view) => {
    const index = view.parts.findIndex((part) => part.id === id);
    if (index < 0) return null;
    if (view.parts[index].locked && route !== "lock") throw new Refusal("It is locked.");
    const request = details(view.parts[index], view);
    return request && { part: index, ...request };
  });
}

function checked(before, after) {
  const problem = boxProblem(before, after);
  if (problem) throw new Refusal(problem);
  return after;
}

/**
 * Give a part the box `change(box)`. With `fromStart`, each step of the gesture edits the object as it was before the
 * first, so that a drag is one redraw and not a chain of them. With `alone`, attached parts stay behind.
 */
export function reshape(part, verb, change, { alone = false, ...action } = {}) {
  const follow = state.follow && !alone;
  editPart("reshape", verb, part, { ...action, preview: part.locked ? null : change }, ({ box }) => {
    const wanted = checked(box, change(box));
    return sameItems(box, wanted) && !action.fromStart ? null : { box: wanted, follow };
  });
}

export function cancelReshape(part, box, gesture) {
  const work = state.open;
  enqueue({
    label: `put ${part.title} back`,
    work,
    part: part.id,
    gesture,
    preview: () => box,
    run: () => revert(work, gesture),
  });
}

export function scale(part, factor, gesture) {
  const { follow } = state;
  editPart("scale", factor > 1 ? "enlarge" : "shrink", part, { gesture }, ({ box }) => {
    checked(box, scaled(box, factor));
    return { factor, follow };
  });
}

export function toggleLock(part) {
  editPart("lock", part.locked ? "unlock" : "lock", part, {}, ({ locked }) => ({ locked: !locked }));
}

export function remove(part) {
  editPart("remove", "remove", part, {}, (_, { parts }) => {
    if (parts.length === 1) throw new Refusal("It is the last part.");
    return {};
  });
}

/** The parts that the model has room for on this object. */
export function addable({ layout, parts }) {
  const count = (name) => parts.filter((part) => part.name === name).length;
  return (findCategory(layout.category)?.parts ?? []).filter(({ name, capacity }) => count(name) < capacity);
}

export function add(name) {
  edit("add", { label: `add ${name}` }, (view) => (addable(view).some((part) => part.name === name) ? { name } : null));
}

export function reshuffle() {
  edit("reshuffle", { label: "reshuffle" }, ({ parts }) => {
    if (parts.every((part) => part.locked)) throw new Refusal("Every part is locked.");
    return {};
  });
}

export const mirror = () => edit("mirror", { label: "mirror" });
