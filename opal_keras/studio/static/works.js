// Opening objects, their histories, and their place on the shelf.

import { enqueue } from "./queue.js";
import { changeWork, findWork, state, update } from "./store.js";

const HISTORY = 200;
let serial = 0;

/** Give a view's parts their ids: those of the parts of `before` that they came from, or new ones. */
export function identified(view, before) {
  return {
    ...view,
    parts: view.parts.map((part, i) => ({ ...part, id: before?.parts[view.origins[i]]?.id ?? ++serial })),
  };
}

const newWork = (fields) => ({ key: ++serial, stamp: Date.now(), view: null, past: [], future: [], ...fields });

export const shelvedWork = (entry) => newWork({ ...entry, shelved: true, saved: null, preview: false });

export function select(id) {
  if (id !== state.selected) update({ selected: id, drafts: {}, notice: null });
}

function show(key, works = state.works) {
  const needed = (work) =>
    work.key === key || work.shelved || work.file || state.queue.some((action) => action.work === work.key);
  const fresh = { selected: null, hovered: null, drafts: {}, notice: null, zoom: { factor: 1, x: 0, y: 0 } };
  update({ works: works.filter(needed), open: key, ...fresh });
}

/** Put an object on the canvas. The one that was there stays on the shelf if it was edited, or is about to be. */
export function openObject(view, { preview = false } = {}) {
  const work = newWork({ category: view.layout.category, view: identified(view), preview });
  show(work.key, [...state.works, work]);
}

/** Run `then` once a work from the shelf has its view. */
function loaded({ key, view, file, category }, verb, then) {
  if (view) return then();
  const run = async (ask) => {
    if (!findWork(key).view) {
      const view = identified(await ask(`shelf/${file}`));
      changeWork(key, { view, saved: view });
    }
    then();
  };
  enqueue({ label: `${verb} the ${category}`, run });
}

export const openShelved = (work) => loaded(work, "open", () => show(work.key));

export const shelve = () => changeWork(state.open, { shelved: true, preview: false });

export function unshelve(work) {
  loaded(work, "remove", () => {
    const undo = () => {
      changeWork(work.key, { shelved: true });
      update({ notice: null });
    };
    changeWork(work.key, { shelved: false });
    update({ notice: { text: `Removed the ${work.category} from the shelf.`, undo } });
  });
}

/** The work as it was before a gesture, or as it is if the gesture has not changed it. */
export const startOf = (work, gesture) => (gesture && work.start?.gesture === gesture ? work.start : work);

/** Make `view` the work's next step. All the steps of one gesture count as one. */
export function commit(key, view, gesture) {
  const { view: before, past, future, shelved = false } = startOf(findWork(key), gesture);
  const start = { gesture, view: before, past, future, shelved };
  changeWork(key, {
    view,
    past: [...past.slice(1 - HISTORY), before],
    future: [],
    start,
    shelved: true,
    preview: false,
  });
}

/** Take back all that a gesture did. */
export function revert(key, gesture) {
  const { view, past, future, shelved } = startOf(findWork(key), gesture);
  changeWork(key, { view, past, future, shelved, start: null });
}

function travel(label, from, to) {
  const key = state.open;
  const run = () => {
    const work = findWork(key);
    if (!work?.[from].length) return;
    changeWork(key, {
      view: work[from].at(-1),
      [from]: work[from].slice(0, -1),
      [to]: [...work[to], work.view],
      start: null,
    });
  };
  update({ drafts: {} });
  enqueue({ label, work: key, run });
}

export const undo = () => travel("undo", "past", "future");
export const redo = () => travel("redo", "future", "past");
