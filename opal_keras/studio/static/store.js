// All that the page knows. Only `update` changes it, no value in it is ever modified, and every view is drawn from it.
//
// A view is the server's description of an object; the page gives each of its parts an `id` that lasts through edits.
// A work is an object that has been opened:
//   view, past, future   what it is now, and its history. One from the shelf has no view until it is needed.
//   shelved              whether it belongs on the shelf, as it does from its first edit
//   file, saved          its file there, and the view that the file holds
//   preview              whether the page opened it by itself, so that the next gallery may take its place

export let state = {
  model: null,
  request: null, // {category, seed, temperature, choices}, as the form shows it
  seedTyped: false,
  gallery: { title: "Gallery", category: null, views: [] },
  works: [],
  open: null, // the key of a work
  selected: null, // the id of a part
  hovered: null,
  drafts: {}, // text in the box fields that is not an edit yet, by field
  refusedField: null, // the one whose draft was entered and is out of range
  follow: true,
  showBoxes: false,
  zoom: { factor: 1, x: 0, y: 0 },
  canvasSize: [0, 0],
  dragFrame: null, // during a drag, the frame that it began in
  dropping: false,
  tab: "generate",
  queue: [], // the user's actions; the first is running
  unanswered: 0, // calls that are being tried again
  notice: null, // {text, failed, details, undo}
  savedSession: null,
  shelfProblem: null,
};

const watchers = [];
let scheduled = false;

export function update(changes) {
  state = { ...state, ...changes };
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    for (const watcher of watchers) watcher();
  });
}

export const sameItems = (a, b) => a.length === b?.length && a.every((value, i) => value === b[i]);

/** Call `draw` with the values that `pick` lists, now and whenever one of them has changed. */
export function watch(pick, draw) {
  let drawn = null;
  const watcher = () => {
    const values = pick();
    if (!sameItems(values, drawn)) draw(...(drawn = values));
  };
  watchers.push(watcher);
  watcher();
}

export const findWork = (key) => state.works.find((work) => work.key === key);
export const openWork = () => findWork(state.open);
export const openView = () => openWork()?.view;
export const findPart = (id) => openView()?.parts.find((part) => part.id === id);
export const selectedPart = () => findPart(state.selected);
export const findCategory = (name) => state.model.categories.find((category) => category.name === name);

/** A part's box as it will be once the waiting actions have run, as far as the page can tell. */
export const wantedBox = (part) =>
  state.queue.reduce(
    (box, action) => (action.part === part.id && action.preview ? action.preview(box) : box),
    part.box,
  );

export function changeWork(key, changes) {
  update({ works: state.works.map((work) => (work.key === key ? { ...work, ...changes } : work)) });
}
