// Keeps the server's shelf in step with the state. It runs beside the queue, so that a slow edit delays no saving.

import { call } from "./api.js";
import { changeWork, openWork, sameItems, state, update, watch } from "./store.js";

const RETRY = 3000; // milliseconds

let saving = false;

/** A work whose file is missing, old, or no longer wanted. */
export const unsavedWork = () =>
  state.works.find((work) => (work.shelved ? !work.file || work.view !== work.saved : work.file));

async function saveWork({ key, view, stamp, file, shelved }) {
  if (shelved) {
    changeWork(key, { file: await call("shelf", { layout: view.layout, stamp, replaces: file }), saved: view });
  } else {
    await call(`shelf/${file}`, undefined, { method: "DELETE" });
    changeWork(key, { file: null });
  }
}

/** Where the user is: the request, and the open object's stamp on the shelf or else its layout. */
function session() {
  const { shelved, preview, stamp, view } = openWork() ?? {};
  return [state.request, shelved ? stamp : null, view && !shelved && !preview ? view.layout : null];
}

export const isSaved = () => !unsavedWork() && sameItems(session(), state.savedSession);

async function saveSession() {
  const [request, stamp, layout] = session();
  await call("session", { request, stamp, layout });
  update({ savedSession: [request, stamp, layout] });
}

async function save() {
  if (saving) return;
  saving = true;
  while (!isSaved() && !state.dragFrame) {
    try {
      await (unsavedWork() ? saveWork(unsavedWork()) : saveSession());
      update({ shelfProblem: null });
    } catch (error) {
      if (unsavedWork()) update({ shelfProblem: error.message || error.details });
      else update({ savedSession: session() }); // no work is at stake
      await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
  }
  if (isSaved()) update({ shelfProblem: null });
  saving = false;
}

export function startKeeper() {
  update({ savedSession: session() });
  watch(() => [state.works, state.open, state.request, state.dragFrame], save);
  addEventListener("beforeunload", (event) => {
    if (unsavedWork() || state.queue.some((action) => action.work && !action.disposable)) event.preventDefault();
  });
}
