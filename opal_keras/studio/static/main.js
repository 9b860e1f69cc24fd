// Starts the page where the user left it.

import { call } from "./api.js";
import { startCanvas } from "./canvas.js";
import { startFields } from "./fields.js";
import { startFiles } from "./files.js";
import { startForm } from "./form.js";
import { startInspector } from "./inspector.js";
import { startKeeper } from "./keeper.js";
import { startKeyboard } from "./keyboard.js";
import { startPointer } from "./pointer.js";
import { enqueue } from "./queue.js";
import { generate, restoredRequest } from "./request.js";
import { startShelf } from "./shelf.js";
import { startStatus } from "./status.js";
import { state, update } from "./store.js";
import { startToolbar } from "./toolbar.js";
import { openObject, openShelved, shelvedWork } from "./works.js";

function reopen({ stamp, layout }) {
  const work = state.works.find((work) => work.stamp === stamp);
  if (work) openShelved(work);
  else if (layout)
    enqueue({ label: `open the ${layout.category}`, run: async (ask) => openObject(await ask("view", { layout })) });
}

async function load() {
  const [model, { objects, session }] = await Promise.all([call("model"), call("shelf")]);
  update({ model, works: objects.map(shelvedWork) });
  update({ request: restoredRequest(session.request) });
  const views = [startCanvas, startToolbar, startForm, startInspector, startFields, startShelf];
  for (const start of [...views, startPointer, startKeyboard, startFiles, startKeeper]) start();
  reopen(session);
  generate();
}

startStatus();
enqueue({ label: "start", run: load });
